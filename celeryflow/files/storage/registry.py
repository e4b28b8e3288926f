"""Stores by name: after `register("vault", ...)`, the URL `vault://in/day.txt` is a file in that store."""

import json
import os
import re
from functools import cache
from pathlib import Path
from typing import Any

import fsspec

from celeryflow.files.errors import FileError
from celeryflow.files.storage.backends import SERVER_SCHEMES
from celeryflow.files.storage.failover import Failover
from celeryflow.files.storage.store import Store
from celeryflow.files.storage.urls import Url, redact_url

STORES_VARIABLE = "CELERYFLOW_STORES"
_registered_stores: dict[str, Store | Failover] = {}
_DEFAULT_STORE = Store()


def register(name: str, store: Store | Failover) -> None:
    """Name a store in this process. URLs then contain the name, and never its credentials."""
    _registered_stores[_validate_name(name)] = store


def get_named_stores() -> dict[str, Store | Failover]:
    return {**_parse_setting(os.environ.get(STORES_VARIABLE, "")), **_registered_stores}


def resolve_url(url: Url) -> tuple[Store | Failover, str]:
    """Return the store of `url`, and the path within it."""
    url = os.fspath(url)
    if not url:
        raise FileError("The path is empty. Name a file or a directory.")
    name, separator, path = url.partition("://")
    if not separator or _is_scheme(name) or "::" in name:
        return _DEFAULT_STORE, url
    if not (store := get_named_stores().get(name)):
        raise FileError(f"There is no store named {name!r}. Define it in {STORES_VARIABLE}, or register it.")
    segments = [segment for segment in path.split("/") if segment not in ("", ".")]
    if ".." in segments or "::" in path:
        raise FileError("A path in a named store cannot contain '..' or '::'.").add_location(redact_url(url))
    return store, "/".join(segments)


def _is_scheme(name: str) -> bool:
    return name in SERVER_SCHEMES or name in fsspec.available_protocols()


def _validate_name(name: str) -> str:
    if not re.fullmatch("[a-z][a-z0-9_-]*", name) or _is_scheme(name):
        raise FileError(f"A store cannot be named {name!r}. Use a lower-case word that is not a URL scheme.")
    return name


@cache
def _parse_setting(setting: str) -> dict[str, Store | Failover]:
    if not setting:
        return {}
    try:
        definitions = json.loads(setting if setting.lstrip().startswith("{") else Path(setting).read_bytes())
        return {_validate_name(name): _create_store(definition) for name, definition in definitions.items()}
    except (OSError, ValueError, TypeError, AttributeError) as error:
        example = '{"vault": {"primary": {"url": "s3://bucket"}, "standby": "/mnt/nas"}}'
        cause = error.strerror if isinstance(error, OSError) else error  # its file name may contain credentials
        raise FileError(f"{STORES_VARIABLE} must be JSON such as {example}, or a JSON file's path: {cause}") from None


def _create_store(definition: Any) -> Any:
    if isinstance(definition, str):
        return Store(definition)
    if "url" in definition:
        return Store(**definition)
    return Failover(
        **{key: value if key == "retry_after" else _create_store(value) for key, value in definition.items()}
    )
