"""Loads the CeleryFlow that the app options name."""

import os
import sys
import traceback
from contextlib import redirect_stdout
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import click
lazy from celery import Celery

from celeryflow.cli.app_options import get_app_name, get_app_options
from celeryflow.cli.exits import CliError
from celeryflow.errors import CeleryFlowError
lazy from celeryflow.api.flows import CeleryFlow


def load_flows() -> CeleryFlow:
    """In embedded mode no worker is started: only `run` and `dev` host one."""
    ctx = click.get_current_context()
    if supplied_flows := ctx.find_object(CeleryFlow):
        return supplied_flows
    name, options = get_app_name(), get_app_options()
    if not name:
        raise CliError("No app is specified. Give -A, as in `celeryflow -A myapp list`, or set CELERYFLOW_APP.")
    try:
        with redirect_stdout(sys.stderr):  # a module's output must not corrupt --json
            flows = _find_flows(name)
            if flows.app is not None:
                flows.app.loader.import_default_modules()  # they may declare more flows
        ctx.find_root().call_on_close(flows.close)
        if flows.app is None or options.get("embedded") or os.environ.get("CELERYFLOW_EMBEDDED", "0") not in ("", "0"):
            flows.embed(options.get("database"), hosts_worker=False)
        elif database := options.get("database"):
            flows.runtime.use_database(database)
    except CeleryFlowError, click.ClickException:
        raise
    except Exception as error:
        if type(error).__name__ in ("AppRegistryNotReady", "ImproperlyConfigured") and name.endswith("flows"):
            raise CliError(
                f"{name} cannot be imported before Django is set up. Give -A the project, as you do for `celery -A`: "
                "the `flows` module of each installed app is found from there."
            ) from error
        raise CliError(f"Importing {name} failed.\n{_format_user_traceback(error)}") from error
    return flows


def _find_flows(name: str) -> CeleryFlow:
    imported = _import_object(name)
    candidates = list(vars(imported).values()) if isinstance(imported, ModuleType) else [imported]
    apps = [each for each in candidates if issubclass(type(each), Celery)]  # isinstance would evaluate lazy proxies
    candidates += (getattr(app, "celeryflow", None) for app in apps)
    distinct = list({id(each): each for each in candidates if issubclass(type(each), CeleryFlow)}.values())
    if len(distinct) > 1:
        defaults = [getattr(imported, "flows", None), getattr(getattr(imported, "app", None), "celeryflow", None)]
        distinct = [each for each in defaults if isinstance(each, CeleryFlow)][:1] or distinct
    if len(distinct) == 1:
        flows: CeleryFlow = distinct[0]
        return flows
    if distinct:
        raise CliError(f"{name} has several CeleryFlows. Name one, as in -A {name}:ATTRIBUTE.")
    if hasattr(imported, "__path__") and find_spec(f"{imported.__name__}.celery"):
        return _find_flows(f"{imported.__name__}.celery")
    raise CliError(f"{name} has no CeleryFlow. Add `flows = CeleryFlow(app)` to it, or give -A the module with one.")


def _import_object(name: str) -> Any:
    """`name` is module, module:attribute, module.attribute or path/module.py."""
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    module_name, _, attribute = name.partition(":")
    if module_name.endswith(".py") and os.path.isfile(module_name):
        module_name = os.path.relpath(module_name).removesuffix(".py").replace(os.sep, ".")
    try:
        module = import_module(module_name) if module_name and not module_name.startswith(".") else None
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise
        if error.name == module_name and "." in module_name and not attribute:
            return _import_object(":".join(module_name.rsplit(".", 1)))
        module = None
    if module is None:
        raise CliError(
            f"There is no module {module_name!r} in {os.getcwd()} or on Python's path. Run this from its directory."
        )
    if attribute and not hasattr(module, attribute):
        raise CliError(f"The module {module_name!r} has no {attribute!r}. Check the name given to -A.")
    return getattr(module, attribute) if attribute else module


def _format_user_traceback(error: Exception) -> str:
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [
        frame for frame in report.stack if frame.filename != __file__ and "importlib" not in frame.filename
    ]
    return "".join(report.format()).rstrip()
