"""Commands run in this process, to save their start-ups."""

import sys
from types import SimpleNamespace

import pytest

from app.cli import main
from harness.servers import KEY


@pytest.fixture
def run(url, monkeypatch, capsys):
    monkeypatch.setenv("DWELLWISE_URL", url)
    monkeypatch.setenv("DWELLWISE_API_KEY", KEY)

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["dwellwise", *map(str, arguments)])
        monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # Typer sets its own
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        return SimpleNamespace(code=ended.value.code, out=out, err=err)

    return command
