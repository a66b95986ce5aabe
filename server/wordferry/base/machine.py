"""How many cores and how much memory this process may use, and whether it has a GPU."""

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


def available_memory(root: Path = Path("/")) -> int:
    """In bytes: what is free, or less if one of its cgroups has a lower limit."""
    import psutil

    limits = [psutil.virtual_memory().available]
    for folder in _cgroup_folders(root, "memory"):
        for name in ("memory.max", "memory.limit_in_bytes"):  # versions 2 and 1
            with suppress(OSError, ValueError):  # no such file, or "max"
                limits.append(int((folder / name).read_text()))
    return int(min(limits))


def has_gpu() -> bool:
    """Whether there is an NVIDIA GPU that is not hidden, be it usable or not."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    if Path("/dev").exists():  # the second is how Windows lends its GPU to Linux
        nodes = Path("/dev/nvidiactl"), Path("/usr/lib/wsl/lib/nvidia-smi")
        return any(node.exists() for node in nodes)
    return shutil.which("nvidia-smi") is not None


def _quotas(root: Path) -> Iterator[float]:
    for folder in _cgroup_folders(root, "cpu"):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):  # versions 2 and 1
            with suppress(OSError, ValueError):  # no such file, or "max"
                quota, period = " ".join((folder / name).read_text() for name in names).split()
                if int(quota) > 0:
                    yield int(quota) / int(period)


def _cgroup_folders(root: Path, controller: str) -> Iterator[Path]:
    """Its own cgroup and those above it, any of which a container may have mounted as the top."""
    try:
        lines = (root / "proc/self/cgroup").read_text(errors="surrogateescape").splitlines()
    except OSError:
        return
    for line in lines:
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = PurePosixPath(path.lstrip("/"))
            for mount in {controllers, controller if controllers else ""}:
                yield from (root / "sys/fs/cgroup" / mount / part for part in (own, *own.parents))
