"""Prints the server's OpenAPI document, against which the dashboard is type-checked."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from app.http.api import create_app
from app.settings import Settings
from app.wiring import Services

with TemporaryDirectory() as folder:
    services = Services(Settings.model_construct(data_dir=Path(folder)), {})
    print(json.dumps(create_app(services, "unused").openapi()))
