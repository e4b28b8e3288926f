"""The changes that the API makes.

An action's arguments are the app, the user, the path's groups and the body's fields. Its response has a `summary`:
what it changed, or with `dry_run` would change.
"""

from collections.abc import Iterable
from itertools import islice

from celeryflow.api.flow import Flow
from celeryflow.api.flows import CeleryFlow
from celeryflow.errors import InvalidState
from celeryflow.web.views import JsonObject

_RUNS_PER_PAGE = 200


def get_own_flow(app: CeleryFlow, name: str) -> Flow:
    if name not in app:
        app.runtime.engine.catalog.get_view(name)  # rejects a name that no app on this database has
        raise InvalidState(f"The flow {name!r} belongs to another app on this database. Use that app's Flower.")
    return app[name]


def list_run_page(runs: Iterable[tuple[str, str]], offset: int) -> list[JsonObject]:
    return [{"flow": flow, "key": key} for flow, key in islice(runs, offset, offset + _RUNS_PER_PAGE)]
