"""Every use of a private API of asyncio. Each has a contract test."""

import asyncio
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from weakref import WeakKeyDictionary


def find_running_loop() -> asyncio.AbstractEventLoop | None:
    return asyncio._get_running_loop()


@contextmanager
def hide_running_loop() -> Iterator[None]:
    """Let synchronous code that a task calls run an event loop of its own."""
    loop = asyncio._get_running_loop()
    task = asyncio.current_task() if loop else None
    if loop and task:
        asyncio._leave_task(loop, task)
    asyncio._set_running_loop(None)
    try:
        yield
    finally:
        asyncio._set_running_loop(loop)
        if loop and task:
            asyncio._enter_task(loop, task)


def run_reentrantly(loop: Any, is_done: Callable[[], bool], timeout: float | None) -> None:
    """Run `loop`, which is already running in this thread, until `is_done()` or for `timeout` seconds."""
    outer_task, ready_count = asyncio.current_task(), len(loop._ready)
    timer = loop.call_later(float("inf") if timeout is None else timeout, lambda: None)
    if outer_task:
        asyncio._leave_task(loop, outer_task)
    try:
        while not is_done() and loop.time() < timer.when():
            with suppress(SystemExit, KeyboardInterrupt):
                loop._run_once()
    finally:
        timer.cancel()
        # The interrupted iteration has counted its handles, and will pop that many. It skips cancelled ones.
        loop._ready.extend([timer] * ready_count)
        loop.call_soon(lambda: None)  # an enclosing call must evaluate its `is_done` again
        if outer_task:
            asyncio._enter_task(loop, outer_task)


def isolate_greenlets() -> None:
    """Under gevent the loop's thread is a greenlet. Hide the running loop from the others in its OS thread."""
    monkey = sys.modules.get("gevent.monkey")
    if not (monkey and monkey.is_module_patched("threading")):
        return
    hub = sys.modules["gevent"].get_hub()
    running_loops: WeakKeyDictionary[object, asyncio.AbstractEventLoop | None] = WeakKeyDictionary()

    def swap_running_loop(event: str, greenlets: tuple[object, object]) -> None:
        origin, target = greenlets
        if target is hub:
            running_loops[origin] = asyncio._get_running_loop()
            asyncio._set_running_loop(None)
        elif origin is hub:
            asyncio._set_running_loop(running_loops.pop(target, None))
        if previous_tracer:
            previous_tracer(event, greenlets)

    previous_tracer = sys.modules["greenlet"].settrace(swap_running_loop)
