"""The vectors that a stored encoder gives. As a script, it prints them with any release's code."""

import json
import sys
from pathlib import Path

from wordferry.engine.device import Device
from wordferry.engine.runners.encoder import encoders
from wordferry.engine.variants import choose_variant
from wordferry.models.families import open_bundle


def vectors(folder, precision):
    bundle, device = open_bundle(Path(folder)), Device(1)
    [encoder] = encoders(bundle, choose_variant(bundle, device, precision), device)
    [found] = encoder.encode([[9, 40, 115]])
    return [round(number, 6) for number in found.ravel().tolist()]


if __name__ == "__main__":
    print(json.dumps(vectors(*sys.argv[1:])))
