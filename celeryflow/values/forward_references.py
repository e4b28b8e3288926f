"""Evaluation of string annotations and forward references, including names imported under TYPE_CHECKING."""

import ast
import inspect
import sys
from annotationlib import Format, ForwardRef
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from types import ModuleType
from typing import Any, TypeAliasType

lazy from pydantic import PydanticUndefinedAnnotation, TypeAdapter


def evaluate_reference(reference: str | ForwardRef, owner: Any) -> Any:
    """Evaluate an annotation of the function, class or alias `owner`. An undefined name stays a ForwardRef."""
    module_globals = _get_globals(owner)
    names: dict[str, Any] = {}
    if isinstance(owner, type):
        # Other class attributes, such as the default in `date: "date" = None`, must not shadow a type.
        names = {name: value for name, value in vars(owner).items() if isinstance(value, type | TypeAliasType)}
        names.setdefault(owner.__name__, owner)
    if isinstance(reference, str):
        reference = ForwardRef(reference)
    scope = {"globals": module_globals, "locals": names, "owner": owner}
    while True:
        try:
            return reference.evaluate(**scope)
        except NameError as error:
            if error.name in names or not _define_type_checking_name(error.name, module_globals, names):
                break
        except Exception:  # a failed lazy import, a type that only a stub defines, or text that is not an expression
            break
    with suppress(SyntaxError):
        return reference.evaluate(**scope, format=Format.FORWARDREF)
    return reference


def create_adapter(cls: type, owners: Collection[type]) -> TypeAdapter[Any]:
    """Return pydantic's validator for `cls`, using the TYPE_CHECKING names of the modules of `owners`."""
    adapter: TypeAdapter[Any] = TypeAdapter(cls)
    names: dict[str, Any] = {}
    while not adapter.pydantic_complete:
        try:
            adapter.rebuild(_types_namespace=names)
        except PydanticUndefinedAnnotation as error:
            is_defined = (_define_type_checking_name(error.name, _get_globals(owner), names) for owner in owners)
            if error.name in names or not any(is_defined):
                raise
    return adapter


def _get_globals(owner: Any) -> dict[str, Any]:
    function_globals: dict[str, Any] = getattr(owner, "__globals__", {})
    module = sys.modules.get(getattr(owner, "__module__", ""))
    return function_globals or (vars(module) if module else {})


def _define_type_checking_name(name: str | None, module_globals: dict[str, Any], names: dict[str, Any]) -> bool:
    """Execute the module's TYPE_CHECKING statements that define `name`, like a lazy import, and add it to `names`."""
    module = sys.modules.get(module_globals.get("__name__", ""))
    for statement in _parse_type_checking_statements(module).get(name or "", ()) if module else ():
        with suppress(Exception):  # the module may be installed only where the type checker runs
            exec(compile(ast.Module([statement], []), "<TYPE_CHECKING>", "exec"), module_globals, names)
    return name in names


@cache
def _parse_type_checking_statements(module: ModuleType) -> dict[str, list[ast.stmt]]:
    """Return the imports and type aliases under `if TYPE_CHECKING:`, by the name that each defines."""
    try:
        tree = ast.parse(inspect.getsource(module))
    except OSError, TypeError, SyntaxError:
        return {}
    statements: dict[str, list[ast.stmt]] = defaultdict(list)
    for block in tree.body:
        if not (isinstance(block, ast.If) and ast.unparse(block.test).rpartition(".")[2] == "TYPE_CHECKING"):
            continue
        for statement in block.body:
            match statement:
                case ast.Import(names=aliases):
                    for alias in aliases:
                        statements[alias.asname or alias.name.partition(".")[0]].append(ast.Import([alias]))
                case ast.ImportFrom(module=source, names=aliases, level=level):
                    for alias in aliases:
                        statements[alias.asname or alias.name].append(ast.ImportFrom(source, [alias], level))
                case ast.TypeAlias(name=ast.Name(id=name)) | ast.Assign(targets=[ast.Name(id=name)]):
                    statements[name].append(statement)
    return {name: list(map(ast.fix_missing_locations, definitions)) for name, definitions in statements.items()}
