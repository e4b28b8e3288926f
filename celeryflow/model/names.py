"""Validation of names and keys, and the format of a partition in a key."""

import re
from collections.abc import Iterable, Mapping
lazy import difflib

from celeryflow.errors import CeleryFlowError, DefinitionError, InvalidInput
from celeryflow.settings import MAX_KEY_LENGTH, MAX_NAME_LENGTH

_NAME_PATTERN = re.compile(r"\w[\w.-]*")
# Invisible characters that follow a letter or an emoji: joiners, and the tags of a regional flag.
_JOINERS = re.compile(r"(?<=[^\x00-\x7f])[\u200c\u200d\U000e0020-\U000e007f]")
_ESCAPES = str.maketrans({"%": "%25", "/": "%2F", "=": "%3D"})

# A placeholder key that refers to the newest run.
ANY_KEY = ""


def check_name(name: object, description: str, error: type[CeleryFlowError] = DefinitionError) -> str:
    if not isinstance(name, str) or len(name) > MAX_NAME_LENGTH or not _NAME_PATTERN.fullmatch(name):
        raise error(
            f"{name!r:.120} cannot name {description}. Use up to {MAX_NAME_LENGTH} letters, digits, '_', '-' and '.'."
        )
    return name


def check_key(key: object, description: str = "key") -> str:
    if not isinstance(key, str) or not key:
        raise InvalidInput(f"A {description} must be a non-empty string, such as 'order-17'; got {key!r:.80}.")
    if len(key) > MAX_KEY_LENGTH:
        raise InvalidInput(
            f"The {description} {key[:40]!r}... has {len(key):,} characters; the limit is {MAX_KEY_LENGTH}. "
            "Use an id or a hash, and pass the rest as params."
        )
    if not (key.isprintable() or _JOINERS.sub("", key).isprintable()) or key != key.strip():
        raise InvalidInput(f"The {description} {key!r} has control characters or surrounding spaces. Remove them.")
    return key


def format_partition_suffix(partition: Mapping[str, object]) -> str:
    """Return the part of a key after its period, such as '/fund=A'. It is empty without a partition."""
    return "".join(f"/{name}={str(value).translate(_ESCAPES)}" for name, value in partition.items())


def suggest_names(requested_name: object, valid_names: Iterable[str]) -> str:
    """Return a sentence that suggests the closest of `valid_names`, or lists them."""
    names = sorted(map(str, valid_names))
    if matches := difflib.get_close_matches(str(requested_name), names, n=1):
        return f"Did you mean {matches[0]!r}?"
    if not names:
        return "There are none."
    return f"Choose from: {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}."
