"""The user's function inside a recipe. After the recipe's arguments, it takes ctx and parents like any node."""

import inspect
from collections.abc import Callable
from inspect import Parameter
from typing import Any, cast

from celeryflow.api.context import Context
from celeryflow.engine.execution.callbacks import resolve_result
from celeryflow.errors import DefinitionError
from celeryflow.model.declarations import NodeOptions
from celeryflow.values import get_signature

type BoundCall = Callable[..., Any]

_POSITIONAL_KINDS = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)
_VARIADIC_KINDS = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


class RecipeFunction:
    def __init__(self, function: Callable[..., Any], *argument_names: str) -> None:
        """`argument_names` describes the leading parameters, which the recipe supplies."""
        self.function = function
        self.name: str = getattr(function, "__name__", repr(function))
        signature = get_signature(function)
        parameters = [parameter for parameter in signature.parameters.values() if parameter.kind not in _VARIADIC_KINDS]
        count = len(argument_names)
        self.recipe_parameters, self._node_parameters = parameters[:count], parameters[count:]
        self.return_annotation = signature.return_annotation
        if sum(item.kind in _POSITIONAL_KINDS and item.name != "ctx" for item in self.recipe_parameters) < count:
            example = f"def {self.name}({', '.join([*argument_names, 'ctx'])})"
            raise DefinitionError(f"{self.name} must take {' and '.join(argument_names)} first: {example}.")

    def add_default_name[T: NodeOptions](self, options: T) -> T:
        return cast(T, {"name": self.name, **options})

    def wrap(self, body: Callable[..., Any], *, item_type: Any = None, return_type: Any = Parameter.empty) -> Any:
        """Return `body(ctx, call, [item])` as the function of a node or, with `item_type`, of a shard."""
        takes_context = any(parameter.name == "ctx" for parameter in self._node_parameters)

        def wrapper(ctx: Context, **inputs: Any) -> Any:
            items = [] if item_type is None else [inputs.pop("item")]

            def call(*arguments: Any) -> Any:
                return resolve_result(self.function(*arguments, **inputs, **({"ctx": ctx} if takes_context else {})))

            return body(ctx, call, *items)

        annotations = {"ctx": Context} if item_type is None else {"item": item_type, "ctx": Context}
        parameters = [
            *(
                Parameter(name, Parameter.KEYWORD_ONLY, annotation=annotation)
                for name, annotation in annotations.items()
            ),
            *(item.replace(kind=Parameter.KEYWORD_ONLY) for item in self._node_parameters if item.name != "ctx"),
        ]
        vars(wrapper)["__signature__"] = inspect.Signature(parameters, return_annotation=return_type)
        wrapper.__name__ = wrapper.__qualname__ = self.name
        wrapper.__module__, wrapper.__doc__ = self.function.__module__, self.function.__doc__
        return wrapper


def select_placement_options(options: NodeOptions) -> NodeOptions:
    """Return the options that an auxiliary node needs to reach the same files."""
    placement: NodeOptions = {"queue": options["queue"]} if "queue" in options else {}
    if isinstance(site := options.get("site"), str):
        placement["site"] = site
    return placement
