"""The key by which failures are grouped: the exception's type and where it was raised, without its message."""

import re

_FRAME = re.compile(r'^([ |]*)  File "(?:.*[/\\])?(.+)", line (\d+), in (.+)$', re.MULTILINE)
_TYPE = r"([\w.<>]+)(?::|$)"
_MAX_LENGTH = 300


def compute_error_signature(error: str, traceback: str | None = None) -> str:
    """Return, for example, "TimeoutError at rates.py:42 in fetch". Both arguments may contain any text."""
    frames = list(_FRAME.finditer(traceback or ""))
    # A time limit interrupts a node at an arbitrary line.
    if frames and traceback and not error.startswith("TimeLimitExceeded:"):
        indent, file_name, line_number, function = frames[-1].groups()
        if exception := re.search(rf"^{re.escape(indent)}{_TYPE}", traceback[frames[-1].end() :], re.MULTILINE):
            return f"{exception[1]} at {file_name}:{line_number} in {function}"[:_MAX_LENGTH]
    exception = re.match(_TYPE, error)
    return exception[1][:_MAX_LENGTH] if exception else "No exception"
