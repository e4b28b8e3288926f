"""Hooks through which a task records events and blocks. Each deployment has its own copy, beside its module."""

import json
import os
import time
from pathlib import Path
from urllib.parse import quote

_DIRECTORY = Path(__file__).parent
_RECORDS = _DIRECTORY / "records.jsonl"
_ALL_RELEASED = _DIRECTORY / "all-released"


class Record(tuple):
    """Equal to the tuple of its fields."""

    time: float
    pid: int


def record(*fields):
    """Record the fields with the time and the process id. A value that JSON cannot encode is recorded as text."""
    line = json.dumps([time.time(), os.getpid(), *fields], default=str) + "\n"
    with _RECORDS.open("ab", buffering=0) as records:  # one appending write, so lines never mix
        records.write(line.encode())


def get_records(*first_fields):
    _RECORDS.touch()
    found = []
    for line in _RECORDS.read_text().split("\n")[:-1]:  # the last piece is empty, or still being written
        timestamp, pid, *fields = json.loads(line)
        if tuple(fields[: len(first_fields)]) == first_fields:
            entry = Record(fields)
            entry.time, entry.pid = timestamp, pid
            found.append(entry)
    return found


def block_until_released(name):
    """Block until the test releases `name`. From then on it does not block."""
    with _get_marker_path("held", name).open("ab", buffering=0) as pid_file:
        pid_file.write(b"%d\n" % os.getpid())
    while _DIRECTORY.exists() and not (_get_marker_path("released", name).exists() or _ALL_RELEASED.exists()):
        time.sleep(0.01)


def list_blocked_pids(name):
    pid_file = _get_marker_path("held", name)
    return [int(pid) for pid in pid_file.read_text().split()] if pid_file.exists() else []


def release(name):
    _get_marker_path("released", name).touch()


def release_all():
    _ALL_RELEASED.touch()


def _get_marker_path(kind, name):
    return _DIRECTORY / f"{kind}-{quote(str(name), safe='')}"
