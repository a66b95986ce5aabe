"""Bergamot, as a program that times each call. It runs on Python 3.10, the last with a wheel.

Only the compiled module is loaded, since the package contacts the network when it is imported.
"""

import importlib.util
import json
import sys
import tempfile
import time
from pathlib import Path


def main():
    folder, words, workers = Path(sys.argv[1]).resolve(), int(sys.argv[2]), int(sys.argv[3])
    package = Path(importlib.util.find_spec("bergamot").origin).parent
    spec = importlib.util.spec_from_file_location("_bergamot", next(package.glob("_bergamot*.so")))
    spec.loader.exec_module(bergamot := importlib.util.module_from_spec(spec))
    model, vocabulary, shortlist = (
        str(next(folder.glob(f"{n}.*"))) for n in ("model", "vocab", "lex")
    )
    config = {
        **{"models": [model], "vocabs": [vocabulary] * 2, "shortlist": [shortlist, False]},
        **{"beam-size": 1, "skip-cost": True, "gemm-precision": "int8shiftAlphaAll"},
        **{"mini-batch-words": words, "max-length-break": 128, "max-length-factor": 2.0},
        **{"workspace": 128, "alignment": "soft", "ssplit-mode": "sentence", "quiet": True},
    }
    service = bergamot.Service(bergamot.ServiceConfig(numWorkers=workers))
    with tempfile.NamedTemporaryFile("w", suffix=".yml") as file:
        file.write("".join(f"{key}: {json.dumps(value)}\n" for key, value in config.items()))
        file.flush()
        loaded = service.modelFromConfigPath(file.name)
    for line in sys.stdin:
        texts, html = json.loads(line)
        options = bergamot.ResponseOptions(alignment=html, qualityScores=False, HTML=html)
        started = time.perf_counter()
        results = service.translate(loaded, bergamot.VectorString(texts), options)
        written = [result.target.text for result in results]
        print(json.dumps([written, time.perf_counter() - started]), flush=True)


if __name__ == "__main__":
    main()
