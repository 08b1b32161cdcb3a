"""`dwellwise serve` as a process: its key, its data folder, and its restarts."""

import os
import pty
import stat
import subprocess

import numpy as np
import pytest

from dwellwise import Client, DwellwiseError
from harness.servers import DWELLWISE, KEY, ServerProcess, environment


def test_a_first_start_makes_a_private_key_that_local_clients_find(tmp_path):
    server = ServerProcess(tmp_path, DWELLWISE_API_KEY="")
    server.start()
    try:
        assert server.url.startswith("http://127.0.0.1:")
        files = [server.data_dir / "api-key", *tmp_path.glob(".dwellwise/servers/*")]
        assert [stat.S_IMODE(each.stat().st_mode) for each in files] == [0o600, 0o600]
        with Client(server.url) as client:
            assert client.sessions() == []
        with Client(server.url, "guess") as client, pytest.raises(DwellwiseError, match="key"):
            client.sessions()

        second = [DWELLWISE, "serve", "--data-dir", server.data_dir, "--port", "0"]
        refused = subprocess.run(second, env=environment(tmp_path), capture_output=True, text=True)
        assert refused.returncode == 1
        assert "another server is using" in refused.stderr

        server.process.terminate()
        assert server.process.wait(30) == 0
        assert [each.exists() for each in files] == [True, False]
    finally:
        server.kill()


def test_a_killed_server_goes_on_to_the_same_stack(server_process, client):
    settings = {"slices": 12, "instrument": {"driver": "simulated", "height": 384, "width": 384}}
    undisturbed = client.create_session(**settings)
    undisturbed.wait()
    with Client(server_process.url, KEY) as own:
        session = own.create_session(**settings)
        while (before := session.info()).slices_done < 2:
            pass
        server_process.kill()
        server_process.start()

        assert before.state == "running"
        assert session.wait().state == "finished"
        for index in range(12):
            np.testing.assert_array_equal(session.image(index), undisturbed.image(index))


def test_only_a_terminal_is_shown_a_link_and_a_command_makes_another(server_process, tmp_path):
    assert "sign-in" not in server_process.process.stdout.readline()
    env = environment(tmp_path, DWELLWISE_URL=server_process.url)
    link = subprocess.check_output([DWELLWISE, "keys", "link"], env=env, text=True).strip()
    url, _, code = link.partition("/#sign-in=")
    with Client(url, code) as browser:
        assert browser.connection.post("/sign-in")["token"]

    screen, terminal = pty.openpty()
    command = [DWELLWISE, "serve", "--data-dir", tmp_path / "other", "--port", "0"]
    with subprocess.Popen(command, env=env, stdout=terminal) as server, os.fdopen(screen) as shown:
        os.close(terminal)
        lines = shown.readline(), shown.readline()
        server.kill()
    assert "/#sign-in=dw_" in lines[1]
