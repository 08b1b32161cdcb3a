"""Kills the server and the bridge at random moments, and checks that the stack is none the worse.

python -m benchmarks.crashes --kills 200
"""

import argparse
import json
import tempfile
from pathlib import Path

from harness.crashes import torment


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    arguments, bad = parser.parse_args(), False
    alone = arguments.kills // 4
    for bridged, kills in ((True, arguments.kills - alone), (False, alone)):
        with tempfile.TemporaryDirectory() as folder:
            counts = torment(Path(folder), kills, bridged, arguments.seed)
        print(json.dumps({"driver": "bridge" if bridged else "simulated"} | counts), flush=True)
        bad |= any(count for name, count in counts.items() if name.startswith("bad_"))
    raise SystemExit(bad)


if __name__ == "__main__":
    main()
