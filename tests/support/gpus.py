"""Puts the processes that a test starts on simulated GPUs."""

from pathlib import Path

import psutil


def simulated(**settings):
    """Their environment. `simulated_gpu/machine.py` lists the settings."""
    named = {f"SIMULATED_{name.upper()}": value for name, value in settings.items()}
    return {"PYTHONPATH": Path(__file__).with_name("simulated_gpu"), **named}


def gpu_processes(server):
    children = psutil.Process(server.process.pid).children()
    running = (child for child in children if child.status() != psutil.STATUS_ZOMBIE)
    return [child for child in running if "wordferry.engine.gpu" in child.cmdline()]
