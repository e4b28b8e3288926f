"""Django integration. Outside a Django project these functions have no effect, and Django is never imported."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote, urlencode

lazy from django.db import connections
lazy from django.utils.module_loading import autodiscover_modules

from celeryflow.errors import ConfigurationError

# The OPTIONS of a database that are Django's own. The rest are libpq's.
_DJANGO_OPTIONS = {"context", "cursor_factory", "isolation_level", "pool", "prepare_threshold", "server_side_binding"}


def get_setting(name: str) -> Any:
    conf = sys.modules.get("django.conf")
    in_project = conf and (conf.settings.configured or os.environ.get("DJANGO_SETTINGS_MODULE"))
    return getattr(conf.settings, name, None) if conf and in_project else None


def resolve_database_url(url: str) -> str:
    """The URL of "django" or "django:ALIAS", from DATABASES. Anything else is returned as it is."""
    scheme, _, alias = url.partition(":")
    if scheme != "django":
        return url
    alias, databases = alias or "default", get_setting("DATABASES") or {}
    if alias not in databases:
        raise ConfigurationError(
            f"The database {url!r} refers to Django's DATABASES[{alias!r}], and there is none. "
            "Check the alias, and that DJANGO_SETTINGS_MODULE is set."
        )
    if connections[alias].vendor != "postgresql":
        raise ConfigurationError(
            f"celeryflow needs PostgreSQL, and Django's DATABASES[{alias!r}] is {connections[alias].display_name}. "
            "Give it a postgresql:// URL of its own."
        )
    entry = connections[alias].settings_dict
    options = {name: value for name, value in entry["OPTIONS"].items() if name not in _DJANGO_OPTIONS}
    if role := options.pop("assume_role", None):
        options["options"] = f"{options.get('options', '')} -c role={role}".lstrip()
    options |= {name.lower(): entry[name] for name in ("HOST", "PORT") if entry[name]}
    user, password, name = (quote(entry[part] or "", safe="") for part in ("USER", "PASSWORD", "NAME"))
    credentials = f"{user}:{password}@" if password else f"{user}@" if user else ""
    return f"postgresql://{credentials}/{name}?{urlencode(options, quote_via=quote)}".removesuffix("?")


def import_flows(**_: object) -> None:
    """Import the `flows` module of each installed app, as Celery does its `tasks`."""
    if (registry := sys.modules.get("django.apps")) and registry.apps.ready:
        autodiscover_modules("flows")


@contextmanager
def recycle_connections() -> Iterator[None]:
    """Replace broken connections around users' code outside a task, as Django does around a request."""
    _close_old_connections()
    try:
        yield
    finally:
        _close_old_connections()


def _close_old_connections() -> None:
    if db := sys.modules.get("django.db"):
        for connection in db.connections.all(initialized_only=True):
            if not connection.in_atomic_block:  # a test's, around a simulation
                connection.close_if_unusable_or_obsolete()
