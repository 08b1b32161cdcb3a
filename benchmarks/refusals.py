"""How quickly a server with 512 MiB to spare refuses requests beyond its limits (Linux).

python -m benchmarks.refusals
"""

import tempfile
import time
from pathlib import Path

from harness.excess import capped_server, excesses

with tempfile.TemporaryDirectory() as home, capped_server(Path(home)) as http:
    print("| Request | Status | Milliseconds |\n|---|---|---|")
    for name, excess in excesses().items():
        start = time.perf_counter()
        reply = excess.send(http)
        print(f"| {name} | {reply.status_code} | {1000 * (time.perf_counter() - start):.0f} |")
        assert excess.words in reply.json()["detail"], reply.text
