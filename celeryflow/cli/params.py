"""Parses params, payloads and results."""

import json
import re
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import Any

import click

from celeryflow.api.flow import Flow
from celeryflow.cli.arguments import parse_pairs
from celeryflow.cli.common import Command
from celeryflow.cli.exits import CliError
from celeryflow.values import DeclaredType

# It excludes 007 and 12e34, which are more likely to be ids.
_JSON_VALUE = re.compile(r'true|false|null|-?(0|[1-9][0-9]*)(\.[0-9]+)?|\s*["\[{].*', re.DOTALL)


def params_options(command: Command) -> Command:
    """Add the options whose values `parse_params` takes."""
    pair_help = "Numbers, true, false, null, [...] and {...} are parsed as JSON; anything else is a string."
    json_option = click.option("--params", "params_json", metavar="JSON|@FILE", help="Params as a JSON object.")
    pair_option = click.option(
        "-p", "--param", "param_pairs", multiple=True, callback=parse_pairs, metavar="NAME=VALUE", help=pair_help
    )
    return pair_option(json_option(command))


def parse_params(flow: Flow, params_json: str | None, param_pairs: Mapping[str, str]) -> dict[str, Any] | None:
    if params_json is None and not param_pairs:
        return None
    source = "{}" if params_json is None else params_json
    params = _parse_json(_read_params_file(source[1:]) if source.startswith("@") else source, "--params")
    if not isinstance(params, dict):
        raise CliError("""--params takes a JSON object, such as '{"amount": 1.50}'.""")
    fields = flow.code.params_codec.producer_type.members[0].fields
    string_fields = {name for name in param_pairs.keys() & fields.keys() if _is_string_type(fields[name])}
    return params | {
        name: text if name in string_fields else parse_value(text, f"--param {name}")
        for name, text in param_pairs.items()
    }


def parse_value(text: str, argument_name: str) -> Any:
    return _parse_json(text, argument_name) if _JSON_VALUE.fullmatch(text) else text


def _read_params_file(path: str) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise CliError(f"The params file {path} cannot be read: {error.strerror}. Check its path.") from None


def _parse_json(text: str | bytes, argument_name: str) -> Any:
    try:
        return json.loads(text, parse_float=Decimal, parse_constant=Decimal)
    except (ValueError, ArithmeticError, RecursionError) as error:
        raise CliError(
            f"""{argument_name} is not valid JSON: {error}. Fix it, or quote it as a string, as in '"[x]"'."""
        ) from None


def _is_string_type(declared: DeclaredType) -> bool:
    """Return whether a field of this type takes 123 as a string."""
    return all(member.origin is str or member.origin.__name__ == "SecretStr" for member in declared.members)
