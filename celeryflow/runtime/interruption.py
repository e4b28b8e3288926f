"""Interrupting an attempt that has lost its token, in a prefork child process.

By the time that a signal arrives, the child may be completing the attempt or running another task. So the handler
raises only if the interrupted frame is inside a node's body and that attempt is fenced.
"""

import signal
from contextlib import suppress
from traceback import walk_stack
from types import FrameType

from celery.exceptions import SoftTimeLimitExceeded

from celeryflow.engine.execution import invoke
from celeryflow.engine.execution.attempt import Attempt
from celeryflow.errors import Unavailable

SIGNAL = signal.SIGURG  # ignored by a process that has no handler for it

_BODY_CALLERS = (invoke.run_node.__code__, invoke.call_function.__code__)


def install_handler() -> None:
    with suppress(ValueError):  # not the main thread, so there are no children to inherit it
        signal.signal(SIGNAL, _raise_if_fenced)


def _raise_if_fenced(_: int, interrupted: FrameType | None) -> None:
    frames = (frame for frame, _line in walk_stack(interrupted) if frame.f_code in _BODY_CALLERS)
    attempt: Attempt | None = next((frame.f_locals["attempt"] for frame in frames), None)
    if attempt is None or attempt.is_interrupted:
        return
    attempt.is_interrupted = True  # once only, so that the node can clean up
    with suppress(Unavailable):
        if not attempt.holds_token():
            if attempt.scope:
                attempt.scope.stop()
            raise SoftTimeLimitExceeded("The attempt was cancelled, rerun or past its time limit.")
    attempt.is_interrupted = False
