"""An event handler as the engine sees it, and its name, which must be the same in every process."""

import itertools
import sys
from collections.abc import Callable, Container
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class EventHandler:
    event: str
    function: Callable[[Any], object]  # takes an EventRecord, and may return an awaitable
    timeout: float


def build_delivery_kind(event: str, handler: object, used_kinds: Container[str]) -> str:
    """Return the outbox kind of the deliveries to `handler`. Handlers with equal names are numbered."""
    while isinstance(handler, partial):
        handler = handler.func
    named: Any = handler if hasattr(handler, "__qualname__") else type(handler)
    module = getattr(named, "__module__", None) or "builtins"
    if module == "__main__":  # a worker imports the same file under its own name
        main = sys.modules[module]
        module = main.__spec__.name if main.__spec__ else Path(getattr(main, "__file__", module)).stem
    kind = f"event:{event}:{module}.{named.__qualname__}"
    candidates = itertools.chain([kind], (f"{kind}#{number}" for number in itertools.count(2)))
    return next(candidate for candidate in candidates if candidate not in used_kinds)


def describe_handler(kind: str) -> str:
    _, event, name = kind.split(":", 2)
    return f"{event} handler {name}"
