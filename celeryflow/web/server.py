"""Flower, with the tab's routes and templates added."""

import asyncio
import logging
import signal
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

import flower.urls
from flower.app import Flower, rewrite_handler
from flower.options import default_options
from tornado.httputil import HTTPServerRequest
from tornado.template import Loader, Template
from tornado.web import ErrorHandler, url

from celeryflow.api.flows import CeleryFlow
from celeryflow.errors import ConfigurationError
from celeryflow.web.actions import capacity as capacity_actions
from celeryflow.web.actions import flows as flow_actions
from celeryflow.web.actions import runs as run_actions
from celeryflow.web.actions.bulk import apply_to_runs
from celeryflow.web.handlers import (
    ActionHandler,
    AssetHandler,
    BulkActionHandler,
    DashboardContext,
    DownloadHandler,
    MetricsHandler,
    PageHandler,
    QueryHandler,
    is_cross_site,
)
from celeryflow.web.metrics import Metrics
from celeryflow.web.views import capacity, flows, forms, grid, logs, node, run, search, timeline

_PACKAGE_DIRECTORY = Path(__file__).parent
_LOOPBACK = "127.0.0.1"
_FLOW = "([^/-][^/]*)"  # no flow's name starts with '-', so '-' prefixes the routes that belong to no flow

_GLOBAL_QUERIES = {
    "runs": search.search_runs,
    "dependencies": flows.get_dependencies,
    "capacity": capacity.get_capacity,
    "doctor": capacity.get_findings,
}
_FLOW_QUERIES = {
    "form": forms.get_form,
    "run": run.get_run_details,
    "timeline": timeline.get_timeline,
    "node": node.get_node_details,
    "logs": logs.get_logs,
}
GLOBAL_ACTIONS = {
    "pause": flow_actions.pause_flow,
    "resume": flow_actions.resume_flow,
    "cancel-backfill": flow_actions.cancel_backfill,
    "limit": capacity_actions.set_limit,
    "cap": capacity_actions.set_cap,
    "drain": capacity_actions.drain_site,
    "restore": capacity_actions.restore_site,
    "grow": capacity_actions.grow_worker,
    "shrink": capacity_actions.shrink_worker,
    "attach": capacity_actions.attach_worker,
    "detach": capacity_actions.detach_worker,
}
FLOW_ACTIONS = {
    "backfill": flow_actions.create_backfill,
    "pause": flow_actions.pause_flow,
    "resume": flow_actions.resume_flow,
    "start": run_actions.start_run,
    "notify": run_actions.notify_run,
    "retry": run_actions.retry_run,
    "rerun": run_actions.rerun_run,
    "upgrade": run_actions.upgrade_run,
    "cancel": run_actions.cancel_run,
    "accept": run_actions.accept_run,
    "mark": run_actions.mark_node,
}


def _make_routes(prefix: str, handler: type, functions: Mapping[str, object]) -> list[url]:
    return [url(f"{prefix}/{name}", handler, {"function": function}) for name, function in functions.items()]


ROUTES = [
    url("/flows/?", PageHandler, {"page": "overview"}, name="flows"),
    *(url(f"/flows/-/{page}", PageHandler, {"page": page}) for page in ("runs", "dependencies", "capacity")),
    url("/flows/-/static/(.+)", AssetHandler, {"path": str(_PACKAGE_DIRECTORY / "static")}, name="flows-static"),
    url(f"/flows/{_FLOW}", PageHandler, {"page": "flow"}),
    url(f"/flows/{_FLOW}/run", PageHandler, {"page": "run"}, name="flows-run"),
    url("/api/flows", QueryHandler, {"function": flows.get_overview}),
    url(f"/api/flows/{_FLOW}", QueryHandler, {"function": grid.get_grid}),
    url(f"/api/flows/{_FLOW}/download-logs", DownloadHandler, {"function": logs.iterate_log_text}),
    url("/api/flows/-/bulk", BulkActionHandler, {"function": apply_to_runs}),
    *_make_routes("/api/flows/-", QueryHandler, _GLOBAL_QUERIES),
    *_make_routes("/api/flows/-", ActionHandler, GLOBAL_ACTIONS),
    *_make_routes(f"/api/flows/{_FLOW}", QueryHandler, _FLOW_QUERIES),
    *_make_routes(f"/api/flows/{_FLOW}", ActionHandler, FLOW_ACTIONS),
    url("/metrics", MetricsHandler),
]


class _TemplateLoader(Loader):
    """Flower's templates have no blocks for a tab or a link, so these are inserted after a marker."""

    _INCLUDES = (
        ("navbar.html", '<ul class="app-nav navbar-nav">', "flows-tab.html"),
        ("task.html", '<div class="detail-actions">', "flows-run-link.html"),
    )

    def _create_template(self, name: str) -> Template:
        own_path = _PACKAGE_DIRECTORY / "templates" / name
        text = (own_path if own_path.exists() else Path(self.root, name)).read_text(encoding="utf-8")
        for parent, marker, included in self._INCLUDES:
            if name == parent:
                text = text.replace(marker, f"{marker}{{% include {included} %}}", 1)
        return Template(text, name=name, loader=self)


def _build_run_url(handler: Any, task: Any) -> str | None:
    """A node's task shows its run, as flow/key, in place of its arguments."""
    flow, _, key = str(task.args).partition("/")
    if flow not in handler.settings["celeryflow"].app or not key:
        return None
    return f"{handler.reverse_url('flows-run', flow)}?{urlencode({'key': key})}"


class _LoopbackFlower(Flower):  # type: ignore[misc]
    """It has no login, so it rejects cross-site changes, and other host names that resolve to this machine."""

    def find_handler(self, request: HTTPServerRequest, **options: Any) -> Any:
        is_foreign = urlsplit(f"//{request.host}").hostname not in (_LOOPBACK, "localhost")
        if is_foreign or (request.method not in ("GET", "HEAD") and is_cross_site(request)):
            return self.get_handler_delegate(request, ErrorHandler, {"status_code": 403})
        return super().find_handler(request, **options)


def create_flower(capp: Any, **settings: Any) -> Any:
    capp.loader.import_default_modules()  # the flows may be declared in one of them
    app = getattr(capp, "celeryflow", None)
    return Flower(capp=capp, **settings) if app is None else _create_server(Flower, app, capp=capp, **settings)


def _create_server(server_class: Any, app: CeleryFlow, **settings: Any) -> Any:
    server = server_class(
        celeryflow=DashboardContext(app, Metrics(app), is_loopback=server_class is _LoopbackFlower),
        template_loader=_TemplateLoader(settings["template_path"]),
        ui_methods={"celeryflow_run_url": _build_run_url},
        **settings,
    )
    prefix = server.options.url_prefix
    server.add_handlers(".*", [rewrite_handler(route, prefix) if prefix else route for route in ROUTES])
    return server


def serve_on_loopback(app: CeleryFlow, port: int) -> None:
    asyncio.set_event_loop(asyncio.new_event_loop())
    default_options.address, default_options.port = _LOOPBACK, port
    logging.getLogger("flower.inspector").setLevel(logging.ERROR)  # it warns whenever the one worker is busy
    server = _create_server(_LoopbackFlower, app, capp=app.runtime.embedded.app, **flower.urls.settings)
    try:
        port = server.start_http_server()
    except OSError as error:
        raise ConfigurationError(f"Port {port} cannot be used: {error.strerror}. Choose another with --port.") from None
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            print(f"Dashboard: http://{_LOOPBACK}:{port}/flows", flush=True)
            server.start()
    finally:
        server.stop()
