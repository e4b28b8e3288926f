"""Validation of partition values, and their Cartesian product."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from celeryflow.errors import InvalidInput
from celeryflow.model.names import check_key, format_partition_suffix
from celeryflow.settings import MAX_PARTITIONS

type Partition = dict[str, Any]


def parse_partition_values(name: str, source: object) -> tuple[Any, ...]:
    if isinstance(source, str) or not isinstance(source, Iterable):
        raise InvalidInput(f"Partition {name!r} needs a list of values; got {source!r:.80}.")
    values = list(itertools.islice(source, MAX_PARTITIONS + 1))
    _check_count(len(values))
    for value in values:
        if isinstance(value, bool) or not isinstance(value, str | int):
            raise InvalidInput(
                f"Values of partition {name!r} must be strings or integers; got {value!r:.80}. "
                "Pass its id, or str() of it."
            )
        check_key(str(value), f"value of partition {name!r}")
    by_text = {str(value): value for value in values}
    # A set has a different order in each process, and the order is part of the definition.
    return tuple(by_text[text] for text in (sorted(by_text) if isinstance(source, set | frozenset) else by_text))


def combine_partition_values(values: Mapping[str, Sequence[Any]]) -> dict[str, Partition]:
    """Return every combination of `values`, by key suffix."""
    _check_count(math.prod(map(len, values.values())))
    partitions = (dict(zip(values, combination, strict=True)) for combination in itertools.product(*values.values()))
    return {format_partition_suffix(partition): partition for partition in partitions}


def _check_count(count: int) -> None:
    if count > MAX_PARTITIONS:
        raise InvalidInput(f"A period can have at most {MAX_PARTITIONS:,} partitions. Use shards for more.")
