"""Recognizing module-level clients, whose tasks and processes serve more attempts than the one that started them."""

import sys
from traceback import walk_stack
from typing import Any


def is_shared_object(instance: object, node_globals: dict[str, Any]) -> bool:
    """Whether `instance` is a global of the node's module, or of the module that defines its class."""
    if instance is None:
        return False
    class_globals = getattr(sys.modules.get(type(instance).__module__), "__dict__", {})
    return any(value is instance for value in [*node_globals.values(), *class_globals.values()])


def is_called_by_shared_object(node_globals: dict[str, Any]) -> bool:
    """Whether a method of a shared object is on the stack between the node's body and the caller."""
    for frame, _ in walk_stack(sys._getframe()):
        module = frame.f_globals.get("__name__", "")
        if module in ("celeryflow.engine.execution.invoke", "celeryflow.engine.execution.event_loop"):
            break
        if not module.startswith("celeryflow.") and is_shared_object(frame.f_locals.get("self"), node_globals):
            return True
    return False
