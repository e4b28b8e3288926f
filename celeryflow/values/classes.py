"""References to classes. A reference is resolved among the loaded classes and never causes an import."""

import sys
import uuid
from functools import lru_cache
from typing import Any
from weakref import WeakValueDictionary

_local_classes: WeakValueDictionary[str, type] = WeakValueDictionary()


def is_pydantic_class(cls: type, *base_names: str) -> bool:
    """Whether `cls` derives from one of these pydantic classes. It does not import pydantic."""
    return not _get_pydantic_base_names(cls).isdisjoint(base_names)


@lru_cache(maxsize=4096)
def _get_pydantic_base_names(cls: type) -> set[str]:
    return {base.__name__ for base in cls.__mro__ if base.__module__.startswith("pydantic")}


def get_qualified_name(cls: type) -> str:
    return f"{cls.__module__}:{cls.__qualname__}"


@lru_cache(maxsize=4096)
def get_class_reference(cls: type) -> str:
    """Return "module:qualname". A class that is not an attribute of its module may share that, so it gets "#id" too."""
    name = get_qualified_name(cls)
    if _find_module_attribute(name) is cls:
        return name
    reference = f"{name}#{uuid.uuid4().hex[:12]}"
    _local_classes[reference] = cls
    return reference


def remove_class_id(reference: str) -> str:
    return reference.partition("#")[0]


def get_class_name(reference: str) -> str:
    """Return the name without the module, enclosing scopes or type arguments."""
    return remove_class_id(reference).partition(":")[2].partition("[")[0].rpartition(".")[2]


def find_class(reference: str) -> type | None:
    """Return the class that has this reference, or its alias in the same module."""
    return _local_classes.get(reference) if "#" in reference else _find_module_attribute(reference)


def find_local_class(reference: str) -> type | None:
    """Return the only loaded class with the qualified name of a reference that another process has created."""
    name = remove_class_id(reference)
    if name == reference:
        return None
    matches = [cls for cls in get_class_hierarchy(object) if get_qualified_name(cls) == name]
    return _local_classes.setdefault(reference, matches[0]) if len(matches) == 1 else None


def get_class_hierarchy(root: type) -> list[type]:
    """Return `root` and all of its loaded subclasses."""
    classes, visited_ids = [root], {id(root)}
    for cls in classes:
        direct_subclasses: list[type] = type.__subclasses__(cls)
        subclasses = [subclass for subclass in direct_subclasses if id(subclass) not in visited_ids]
        visited_ids.update(map(id, subclasses))
        classes += subclasses
    return classes


def _find_module_attribute(qualified_name: str) -> type | None:
    module_name, _, path = qualified_name.partition(":")
    value: Any = sys.modules.get(module_name)
    for name in path.split("."):
        # getattr() could run a module's __getattr__ or resolve a lazy import.
        value = getattr(value, "__dict__", {}).get(name)
    return value if isinstance(value, type) else None
