"""Raising SoftTimeLimitExceeded inside a body, on the pools that can interrupt a task."""

import signal
import sys
import threading
from contextlib import AbstractContextManager, nullcontext
from functools import partial

lazy from billiard.pool import SIG_SOFT_TIMEOUT, soft_timeout_sighandler
lazy from celery.exceptions import SoftTimeLimitExceeded

from celeryflow.engine.core.ports import Timers


def interrupt_after(timers: Timers, seconds: float) -> AbstractContextManager[object]:
    if (monkey := sys.modules.get("gevent.monkey")) and monkey.is_module_patched("socket"):
        timeout: AbstractContextManager[object] = sys.modules["gevent"].Timeout(seconds, SoftTimeLimitExceeded())
        return timeout
    is_prefork_child = SIG_SOFT_TIMEOUT and signal.getsignal(SIG_SOFT_TIMEOUT) is soft_timeout_sighandler
    if is_prefork_child and threading.current_thread() is threading.main_thread():
        return timers.call_if_slower(seconds, partial(signal.pthread_kill, threading.get_ident(), SIG_SOFT_TIMEOUT))
    return nullcontext()
