"""How many cores this process may keep busy, and whether it has a GPU."""

import math
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath


def available_cores(root: Path = Path("/")) -> int:
    """The lower of its CPU affinity and its cgroups' quotas.

    A quota is rounded down: one thread more would be throttled, and stall the others.
    """
    if hasattr(os, "sched_getaffinity"):
        allowed = len(os.sched_getaffinity(0))
    else:
        allowed = os.cpu_count() or 1
    return max(1, math.floor(min([allowed, *_quotas(root)])))


def has_gpu() -> bool:
    """Whether there is an NVIDIA GPU that is not hidden, be it usable or not."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    if Path("/dev").exists():  # the second is how Windows lends its GPU to Linux
        nodes = Path("/dev/nvidiactl"), Path("/usr/lib/wsl/lib/nvidia-smi")
        return any(node.exists() for node in nodes)
    return shutil.which("nvidia-smi") is not None


def _quotas(root: Path) -> Iterator[float]:
    for folder in _cgroup_folders(root):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):  # versions 2 and 1
            with suppress(OSError, ValueError):  # no such file, or "max"
                quota, period = " ".join((folder / name).read_text() for name in names).split()
                if int(quota) > 0:
                    yield int(quota) / int(period)


def _cgroup_folders(root: Path) -> Iterator[Path]:
    """Its own cgroup and those above it, any of which a container may have mounted as the top."""
    try:
        lines = (root / "proc/self/cgroup").read_text(errors="surrogateescape").splitlines()
    except OSError:
        return
    for line in lines:
        _, controllers, path = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            own = PurePosixPath(path.lstrip("/"))
            for mount in {controllers, "cpu" if controllers else ""}:
                yield from (root / "sys/fs/cgroup" / mount / part for part in (own, *own.parents))
