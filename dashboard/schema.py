"""Prints the server's OpenAPI document, against which the dashboard is type-checked."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from app.api import create_app
from services.service import Service, Vigil
from services.storage.store import Location

with TemporaryDirectory() as folder:
    service = Service(Location(Path(folder), None), Vigil(0, None, None))
    print(json.dumps(create_app(service, "unused").openapi()))
