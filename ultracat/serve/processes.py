"""Keeps an engine's processes from outliving their worker. They are known by their process group."""

import contextlib
import os
import subprocess
from collections.abc import Iterable

import psutil


def lead_own_group() -> None:
    """When this process ends, in whatever way, a guard kills all that it started."""
    if os.getpgrp() != os.getpid():
        os.setsid()
    reading, writing = os.pipe()
    # The guard waits for the pipe to close, so only this process may hold it.
    subprocess.Popen(["/bin/sh", "-c", "trap '' HUP INT TERM; read _; kill -KILL 0"], stdin=reading)
    os.close(reading)
    held = [writing]
    os.register_at_fork(after_in_child=lambda: os.close(held.pop()) if held else None)


def living_groups(groups: Iterable[int]) -> set[int]:
    """Those that still have a process which could hold a GPU."""
    wanted, living = set(groups), set()
    for pid in psutil.pids() if wanted else ():
        with contextlib.suppress(OSError, psutil.Error):
            group = pid if pid in wanted else os.getpgid(pid)
            if group in wanted and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                living.add(group)
    return living
