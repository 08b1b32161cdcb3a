"""A private SeaweedFS on loopback, as an S3 server that a test or a benchmark may kill."""

import json
import os
import shutil
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

from app.settings import Settings
from harness.postgres import free_port
from services.platform.storage.s3 import S3Blobs

WEED = shutil.which("weed")
ACCESS_KEY, SECRET_KEY = "s3-access", "s3-secret-key"
PARTS = ("master", "volume", "filer", "s3")


class Seaweed:
    def __enter__(self):
        self.folder, self.ports = Path(tempfile.mkdtemp(prefix="weed-")), {}
        for name in (f"{part}.port{kind}" for part in PARTS for kind in ("", ".grpc")):
            while (port := free_port()) in self.ports.values():
                pass
            self.ports[name] = port
        key = {"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}
        user = {"name": "dwellwise", "credentials": [key], "actions": ["Admin"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [user]}))
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.folder)
        for part in PARTS:
            port = self.ports[f"{part}.port.grpc"]
            Path(f"/tmp/seaweedfs-{part}-grpc-{port}.sock").unlink(missing_ok=True)

    def start(self):
        command = [WEED, "-logtostderr", "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"]
        command += [f"-{name}={port}" for name, port in self.ports.items()]
        command += ["-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-master.telemetry=false"]
        command += ["-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"]
        command += ["-master.volumeSizeLimitMB=1000", "-volume.max=30", "-master.peers=none"]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log)
        blobs = S3Blobs(settings_of(self.new_bucket()).location().bucket)
        while True:  # for its first 15 s, it takes only what is small enough to need no volume
            try:
                return blobs.get(blobs.put("probe", os.urandom(2**20)))
            except OSError:
                assert self.process.poll() is None, (self.folder / "log").read_text()
                time.sleep(0.1)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def new_bucket(self):
        """The variables that give a server an empty folder of the bucket."""
        return {
            "DWELLWISE_S3_ENDPOINT": f"http://127.0.0.1:{self.ports['s3.port']}",
            "DWELLWISE_S3_BUCKET": f"pixels/{uuid.uuid4().hex}",
            "DWELLWISE_S3_ACCESS_KEY": ACCESS_KEY,
            "DWELLWISE_S3_SECRET_KEY": SECRET_KEY,
        }


def settings_of(variables, **others):
    named = {name.removeprefix("DWELLWISE_").lower(): value for name, value in variables.items()}
    return Settings(**named | others)
