"""Typed, validated access to the options of one flow or node."""

from collections.abc import Collection, Mapping
from typing import Any

from celeryflow import durations
from celeryflow.errors import DefinitionError
from celeryflow.model.names import check_name, suggest_names


class Options:
    def __init__(self, values: Mapping[str, Any], valid_names: Collection[str]) -> None:
        self._values = values
        for name in values:
            if name not in valid_names:
                raise DefinitionError(f"There is no option {name!r}. {suggest_names(name, valid_names)}")

    def get(self, name: str, default: Any = None) -> Any:
        value = self._values.get(name)
        return default if value is None else value

    def get_list(self, name: str) -> list[Any]:
        value = self.get(name, ())
        return list(value) if isinstance(value, Collection) and not isinstance(value, str) else [value]

    def get_choice(self, name: str, *allowed: Any) -> Any:
        """The first allowed value is the default."""
        value = self.get(name, allowed[0])
        if value not in allowed:
            formatted_choices = " or ".join(repr(choice) for choice in allowed if choice is not None)
            raise DefinitionError(f"{name}={value!r} is invalid. Use {formatted_choices}.")
        return value

    def get_bool(self, name: str) -> bool:
        return bool(self.get_choice(name, False, True))

    def get_int(self, name: str, minimum: int, maximum: int) -> int | None:
        value = self.get(name)
        if value is not None and (type(value) is not int or not minimum <= value <= maximum):
            raise DefinitionError(f"{name} must be an integer from {minimum:,} to {maximum:,}; got {value!r}.")
        return value

    def get_seconds(self, name: str, *, allow_zero: bool = False) -> float | None:
        if self.get(name) is None:
            return None
        seconds = durations.parse_duration(self.get(name), name)
        if not seconds and not allow_zero:
            raise DefinitionError(f"{name} must be greater than zero. Omit it to disable it.")
        return seconds

    def get_name(self, name: str) -> str | None:
        return None if self.get(name) is None else check_name(self.get(name), f"a {name}")
