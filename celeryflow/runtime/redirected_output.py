"""Celery logs each write to a redirected stream as a line, so print("a", 1) would make three."""

from functools import cache
from types import MethodType

from celery.utils.log import LoggingProxy

from celeryflow.engine.execution.log_capture import write_complete_lines


@cache
def install_line_buffering() -> None:
    """It applies only to what is written inside an attempt."""
    write = LoggingProxy.write

    def write_lines(proxy: LoggingProxy, data: object) -> int:
        if not isinstance(data, str):
            return int(write(proxy, data))
        write_complete_lines(MethodType(write, proxy), data)
        return len(data)

    LoggingProxy.write = write_lines
