"""Killing process trees. As a script, it kills those of its parent process once that has died.

The script imports nothing of celeryflow, so that it starts quickly and stays small.
"""

import sys
import time
from collections.abc import Collection, Iterable
from contextlib import suppress

import psutil

MARKER_VARIABLE = "CELERYFLOW_ATTEMPT"
_PRUNE_INTERVAL = 256
_EXEC_TIMEOUT_SECONDS = 1.0


def kill_processes(
    roots: Iterable[psutil.Process], marker_prefixes: tuple[str, ...], excluded_pids: Collection[int] = ()
) -> None:
    """Kill `roots`, each process whose MARKER_VARIABLE has one of `marker_prefixes`, and all their descendants.

    All are suspended first. Otherwise a shell would start its next command when the current one died.
    """
    suspended: dict[int, psutil.Process] = {}
    found = {process.pid: process for process in roots if process.is_running()}
    try:
        while True:
            for pid in set(psutil.pids()).difference(excluded_pids, suspended):
                with suppress(psutil.Error):
                    process = psutil.Process(pid)
                    parent_pid = process.ppid()
                    is_descendant = parent_pid in suspended or parent_pid in found
                    if is_descendant or _read_marker(process).startswith(marker_prefixes):
                        found[pid] = process
            if not found:
                return
            suspended |= found
            for process in sorted(found.values(), key=lambda process: process.pid):  # parents first, as a rule
                with suppress(psutil.Error):
                    process.suspend()
            found = {}
    finally:
        for process in suspended.values():
            with suppress(psutil.Error):
                process.kill()


def _read_marker(process: psutil.Process) -> str:
    """The environment reads as empty during exec(), as does the command line, so wait for that to complete."""
    deadline = time.monotonic() + _EXEC_TIMEOUT_SECONDS
    environment, is_executing = process.environ(), True
    while not environment and is_executing and time.monotonic() < deadline:
        is_executing = process.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP) and not process.cmdline()
        time.sleep(0.001)
        environment = process.environ()
    return environment.get(MARKER_VARIABLE, "")


def reap_after_end_of_input(marker_prefix: str) -> None:
    """Read process ids from standard input, which closes when the parent dies, even by SIGKILL."""
    roots: list[psutil.Process] = []
    for count, line in enumerate(sys.stdin, 1):
        with suppress(psutil.Error):
            roots.append(psutil.Process(int(line)))
        if count % _PRUNE_INTERVAL == 0:
            roots = [process for process in roots if process.is_running()]
    kill_processes(roots, (marker_prefix,))


if __name__ == "__main__":
    reap_after_end_of_input(sys.argv[1])
