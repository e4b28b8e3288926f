"""A run's params: validated at its start, and decoded for its nodes."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any

lazy from pydantic import ValidationError

from celeryflow import values
from celeryflow.errors import InvalidInput
from celeryflow.model.code import FlowCode
from celeryflow.model.names import suggest_names


def get_params_codec(code: FlowCode | None) -> values.Codec:
    return code.params_codec if code else values.Codec()


def to_mapping(flow: str, params: object) -> dict[str, Any]:
    if is_dataclass(params) and not isinstance(params, type):
        return _read_fields(flow, params, [field.name for field in fields(params)])
    if not isinstance(params, type) and hasattr(params, "model_fields_set"):
        return _read_fields(flow, params, params.model_fields_set)
    if not isinstance(params, Mapping) or not all(isinstance(name, str) for name in params):
        raise InvalidInput(f"The params of {flow!r} must be a dict with string keys, or a model; got {params!r:.80}.")
    return dict(params)


def encode_params(code: FlowCode, params: Mapping[str, Any], max_size: int, *, partial: bool = False) -> str | None:
    """`partial` params may lack fields, and are stored as they were given."""
    validated = _validate_params(code, code.params_model, params, partial) if code.params_model else params
    if not params and not code.params_model:
        return None
    return code.params_codec.encode(params if partial else validated, f"The params of {code.spec.name!r}", max_size)


def decode_params(code: FlowCode | None, text: str | None) -> Any:
    return get_params_codec(code).decode(text or "{}")


def decode_default_params(code: FlowCode, text: str | None) -> dict[str, Any]:
    """Return the params of set_params(). A model validates them at each start, so instances must keep their classes."""
    params: dict[str, Any] = values.decode(text or "{}", values.UNRESOLVED if code.params_model else values.ANY)
    return params


def find_differences(code: FlowCode, left: str | None, right: str | None, names: set[str]) -> list[str]:
    """Return those of `names` in which two encoded params differ. If one names no field, compare all fields."""
    is_equal = values.compare_by_key(left or "{}", right or "{}")
    fields_by_name = _map_names_to_fields(code.params_model) if code.params_model else {}
    compared = {fields_by_name.get(name, name) for name in names}
    return sorted(name for name in (compared if compared <= is_equal.keys() else is_equal) if not is_equal[name])


def _read_fields(flow: str, params: Any, names: Iterable[str]) -> dict[str, Any]:
    """The fields are validated again together with the default params, which must not change them."""
    given = {name: getattr(params, name) for name in names}
    if hasattr(params, "__pydantic_validator__") or hasattr(params, "__post_init__"):
        try:
            revalidated = _get_adapter(params.__class__)[0].validate_python(deepcopy(given), by_name=True)
        except TypeError, ValueError, AttributeError:
            revalidated = None
        if revalidated is None or any(getattr(revalidated, name) != value for name, value in given.items()):
            raise InvalidInput(
                f"The params of {flow!r} are a {type(params).__name__}, whose validation would change them a second "
                "time. Pass a dict of the values that you made it from."
            )
    return given


def _validate_params(code: FlowCode, model: type, params: Mapping[str, Any], partial: bool) -> object:
    adapter, allowed_names = _get_adapter(model)
    prefix = f"The params of {code.spec.name!r} do not match {model.__name__}"
    for name in params:
        if allowed_names is not None and name not in allowed_names:
            raise InvalidInput(f"{prefix}: it has no field {name!r}. {suggest_names(name, allowed_names)}")
    try:
        return adapter.validate_python(dict(params), by_name=True)
    except ValidationError as error:
        problems = [problem for problem in error.errors() if not (partial and problem["type"] == "missing")]
        if not problems:
            return params
        listed = "; ".join(f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in problems[:10])
        raise InvalidInput(f"{prefix}: {listed}.") from None


@cache
def _get_adapter(model: Any) -> tuple[Any, set[str] | None]:
    """Return the model's validator, and the names that it accepts, or None if it accepts any."""
    accepts_any_name = getattr(model, "model_config", {}).get("extra") in ("allow", "ignore")
    return values.create_type_adapter(model), None if accepts_any_name else set(_map_names_to_fields(model))


def _map_names_to_fields(model: Any) -> dict[str, str]:
    """Aliases are names too."""
    if is_dataclass(model):
        return {field.name: field.name for field in fields(model)}
    names = ((own, (own, field.alias, field.validation_alias)) for own, field in model.model_fields.items())
    return {name: own for own, aliases in names for name in aliases if isinstance(name, str)}
