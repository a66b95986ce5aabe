"""With this folder on PYTHONPATH, Wordferry finds GPUs that `machine.py` simulates."""

import sys

from wordferry.engine import runtime

runtime.has_cuda_provider = lambda: True
if "wordferry.engine.gpu" in sys.orig_argv:
    import machine

    machine.install()
