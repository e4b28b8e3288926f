"""The fields of the Start and Backfill forms, from a flow's params model and partitions."""

from collections.abc import Iterator, Mapping
from dataclasses import MISSING, fields, is_dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Any

from celeryflow.api.flows import CeleryFlow
from celeryflow.engine.runs.params import decode_default_params
from celeryflow.values import DeclaredType, to_display_data
from celeryflow.values.annotations import get_class_type
from celeryflow.web.views import JsonObject

# A "decimal" is sent as text, so that the browser does not round it.
_INPUT_TYPES = {str: "text", bool: "boolean", int: "integer", float: "decimal", Decimal: "decimal", date: "date"}


def get_form(app: CeleryFlow, flow: str) -> JsonObject:
    """`params` is None for a flow without a params model, which accepts any."""
    engine = app.runtime.engine
    view, code, params = engine.catalog.get_view(flow), engine.catalog.get_code(flow), None
    if code and code.params_model:
        stored_defaults = decode_default_params(code, engine.get_config().params.get(flow))
        params = list(_describe_fields(code.params_model, stored_defaults))
    return {
        "has_periods": view.timeline is not None,
        "partitions": [{"name": name, "values": values} for name, values in view.spec.partitions],
        "params": params,
    }


def _describe_fields(model: type, stored_defaults: Mapping[str, Any]) -> Iterator[JsonObject]:
    declared_types = get_class_type(model).members[0].fields
    for name, is_required, default, description in _iterate_fields(model):
        declared, default = declared_types.get(name, DeclaredType(object)), stored_defaults.get(name, default)
        yield {
            "name": name,
            **_describe_type(declared),
            "required": is_required and name not in stored_defaults,
            "default": None if declared.has_secrets else to_display_data(getattr(default, "value", default)),
            "description": description,
        }


def _iterate_fields(model: Any) -> Iterator[tuple[str, bool, Any, str | None]]:
    """Yield each field's name, whether it is required, its constant default or None, and its description."""
    if is_dataclass(model):
        for field in (field for field in fields(model) if field.init):
            is_required = field.default is MISSING and field.default_factory is MISSING
            yield field.name, is_required, None if field.default is MISSING else field.default, None
        return
    for name, info in model.model_fields.items():
        default = None if info.is_required() or info.default_factory else info.default
        yield name, info.is_required(), default, info.description


def _describe_type(declared: DeclaredType) -> JsonObject:
    members = declared.members
    if all(member.category in ("literal", "enum") for member in members):
        choices = [choice for member in members for choice in member.literal_values or member.origin]
        return {"type": "choice", "choices": [each.value if isinstance(each, Enum) else each for each in choices]}
    if len(members) > 1:
        return {"type": "json"}
    return {"type": "password" if members[0].category == "secret" else _INPUT_TYPES.get(members[0].origin, "json")}
