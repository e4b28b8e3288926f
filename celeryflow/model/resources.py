"""Amounts of CPU, memory and custom resources that a worker offers and a node requests."""

import re
from collections.abc import Mapping

from celeryflow.errors import InvalidInput
from celeryflow.model.names import check_name

type Amounts = tuple[tuple[str, float], ...]

_AMOUNT_PATTERN = re.compile(r"(\d+(?:\.\d+)?)\s*(?:([kmgt])i?)?b?", re.IGNORECASE)


def parse_resources(declared: Mapping[str, float | str] | str) -> Amounts:
    """Parse {"memory": "2GB"} or "cpu=8,memory=32GB". A gigabyte is 1024 megabytes."""
    if isinstance(declared, str):
        pairs = (part.partition("=") for part in declared.split(",") if part.strip())
        declared = {name.strip(): amount for name, _, amount in pairs}
    if not isinstance(declared, Mapping):
        raise InvalidInput(f'resources must map names to amounts, such as {{"memory": "2GB"}}; got {declared!r:.80}.')
    return tuple(
        sorted(
            (check_name(name, "a resource", InvalidInput), _parse_amount(name, text)) for name, text in declared.items()
        )
    )


def format_resources(amounts: Amounts) -> str:
    return ", ".join(
        f"{name}={amount / 2**30:.3g}GB" if name == "memory" else f"{name}={amount:g}" for name, amount in amounts
    )


def _parse_amount(name: str, text: float | str) -> float:
    match = _AMOUNT_PATTERN.fullmatch(str(text).strip())
    if not match:
        raise InvalidInput(f"{text!r} is not an amount of {name}. Write a number such as 2, or a size such as '4GB'.")
    return float(match[1]) * float(1024 ** ("kmgt".index(match[2].lower()) + 1 if match[2] else 0))
