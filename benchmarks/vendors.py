"""Speed and quality within each vendor's limits, on clipped 8-bit output, and the cost of drift.

    python -m benchmarks.vendors                             # synthetic tissue
    python -m benchmarks.vendors IMAGES MASKS --scorer NAME  # a labelled 8-bit stack

It needs a running server, found as the other commands find it. The simulator is driven as a bridge
drives a microscope, with the handshake and the frame checks, and the stored image is judged.
"""

import argparse
import json
from pathlib import Path

import numpy as np

from dwellwise import Client
from harness.vendors import CASES, measure, synthetic
from services.core.geometry import Rect
from services.files import open_labelled
from services.imaging.setup import SYNTHETIC_SCORER


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("stack", type=Path, nargs="*", metavar="IMAGES MASKS")
    parser.add_argument("--scorer", default=SYNTHETIC_SCORER)
    parser.add_argument("--slices", type=int, help="default: all of a stack, or 8 synthetic ones")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    arguments = parser.parse_args()
    if not arguments.stack:
        images, masks = synthetic(arguments.slices or 8, Rect(0, 768, 0, 1024))
    elif len(arguments.stack) != 2 or arguments.scorer == SYNTHETIC_SCORER:
        parser.error("a stack needs IMAGES, MASKS and a --scorer that was trained on such tissue")
    else:
        labelled = open_labelled(*arguments.stack)
        wanted = range(len(labelled.images))[: arguments.slices]
        images, masks = ([each[z] for z in wanted] for each in (labelled.images, labelled.masks))
        if images[0].dtype != np.uint8:
            parser.error("the noise model is for 8-bit images")
    errors = {}
    with Client() as client:
        for case in arguments.cases:
            result = measure(client, images, masks, arguments.scorer, CASES[case])
            errors[case] = result["target_error"]
            if case.endswith("-drift") and (still := errors.get(case.removesuffix("-drift"))):
                result["error_growth"] = errors[case] / still - 1
            rounded = {k: round(v, 4) if isinstance(v, float) else v for k, v in result.items()}
            print(json.dumps({"case": case} | rounded), flush=True)


if __name__ == "__main__":
    main()
