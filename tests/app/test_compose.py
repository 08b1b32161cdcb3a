"""docker-compose.yml, as Compose reads it. Its commands run as plain processes, with no engine."""

import json
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from dwellwise import Client
from harness.dask_cluster import SECRET
from harness.jobs import acquired, begin_export, ended
from harness.postgres import PASSWORD, PROGRAMS, free_port
from harness.servers import DWELLWISE, ROOT, environment, eventually

COMPOSE = shutil.which("docker-compose")
FILE = ROOT / "docker-compose.yml"
SECRETS = {"POSTGRES_PASSWORD": PASSWORD, "DWELLWISE_CLUSTER_SECRET": SECRET}

pytestmark = pytest.mark.skipif(not COMPOSE, reason="docker-compose is not installed")


def config(**variables):
    command = [COMPOSE, "--env-file=/dev/null", f"--file={FILE}", "config", "--format=json"]
    return subprocess.run(command, env=variables, capture_output=True, text=True)


@pytest.mark.parametrize("name", SECRETS)
def test_no_secret_has_a_default(name):
    refused = config(**SECRETS | {name: ""})
    assert refused.returncode != 0
    assert name in refused.stderr


def test_only_the_server_is_published_and_nothing_is_root():
    services = json.loads(config(**SECRETS).stdout)["services"]
    ports = [(name, p["host_ip"]) for name, each in services.items() for p in each.get("ports", ())]
    assert ports == [("server", "127.0.0.1")]
    assert {each["user"] for each in services.values()} == {"dwellwise", "postgres"}
    assert services["server"]["volumes"] == services["worker"]["volumes"]
    assert PASSWORD not in json.dumps(services["scheduler"])


def test_its_commands_become_healthy_and_run_a_job(postgres, tmp_path):
    port, text = free_port(), config(**SECRETS).stdout
    database = postgres.new_database().rpartition("/")[2]
    for there, here in {
        "database:5432/dwellwise": f"127.0.0.1:{postgres.port}/{database}",
        "--port=5432": f"--port={postgres.port}",
        "scheduler:8786": f"127.0.0.1:{free_port()}",
        "0.0.0.0": "127.0.0.1",
        '"8000"': f'"{port}"',
        ":8000/": f":{port}/",
        '"/data"': f'"{tmp_path / "data"}"',
    }.items():
        assert there in text
        text = text.replace(there, here)
    services = json.loads(text)["services"]
    path = f"{Path(DWELLWISE).parent}:{Path(PROGRAMS).resolve().parent}"

    def start(service, command):
        variables = environment(tmp_path, PATH=path, no_proxy="*", **service["environment"])
        return subprocess.Popen(command, env=variables)

    with ExitStack() as stack:
        running = []
        for service in (services[name] for name in ("scheduler", "worker", "server")):
            running.append(stack.enter_context(process := start(service, service["command"])))
            stack.callback(process.kill)
        eventually((tmp_path / f".dwellwise/servers/{port}.key").exists)
        with Client(f"http://127.0.0.1:{port}", (tmp_path / "data/api-key").read_text()) as client:
            assert ended(client, begin_export(client, acquired(client))).state == "finished"
        checks = [start(each, each["healthcheck"]["test"][1:]) for each in services.values()]
        assert [check.wait() for check in checks] == [0] * 4
        for process in reversed(running):
            process.terminate()
            assert process.wait(30) == 0
