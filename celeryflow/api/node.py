"""A decorated function. It can still be called as it is."""

import functools
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn

from celeryflow.errors import DefinitionError
from celeryflow.model.declarations import Edge, NodeDeclaration

_TASK_METHODS = ("delay", "apply", "apply_async", "s", "si", "signature")


class Node[**P, R]:
    def __init__(self, function: Callable[P, R], declaration: NodeDeclaration, on_change: Callable[[], None]) -> None:
        if not callable(function):
            raise DefinitionError(f"A node is a function; got {function!r:.80}. Give options by keyword, as in name=.")
        functools.update_wrapper(self, function, updated=())
        self._function, self._on_change = function, on_change
        self.declaration = declaration

    @property
    def name(self) -> str:
        return self.declaration.name

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._function(*args, **kwargs)

    def called_as(self, function: Callable[..., Any]) -> Any:
        """The same node, but calling it calls `function`: for a decorator that declares a wrapper in its place."""
        return type(self)(function, self.declaration, self._on_change)

    def when(self, predicate: Callable[[Any], object]) -> Edge:
        """An edge that is satisfied if this node succeeds and the predicate holds for its result."""
        return Edge(self, "when", predicate)

    def failed(self) -> Edge:
        """An edge that is satisfied if this node, or one of its ancestors, fails."""
        return Edge(self, "failed")

    def always(self) -> Edge:
        """An edge that is satisfied however this node ends."""
        return Edge(self, "always")

    def __repr__(self) -> str:
        return f"<Node {self.name}>"

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> NoReturn:
            advice = " It runs as part of a run: call its flow's start()." if name in _TASK_METHODS else ""
            raise AttributeError(f"A node has no attribute {name!r}.{advice}")


class Split[**P, R](Node[P, R]):
    """A node whose function yields items. Each item is a shard."""

    def shard[F: Callable[..., Any]](self, function: F) -> F:
        """Runs once for each item."""
        self.declaration.shards.append(function)
        self._on_change()
        return function

    def merge[F: Callable[..., Any]](self, function: F) -> F:
        """Gets the shards' results, lazily and in item order. What it returns is the node's result."""
        self.declaration.merges.append(function)
        self._on_change()
        return function
