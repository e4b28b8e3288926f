"""The request handlers. All but the metrics require the login, and none reads the database on the event loop."""

import asyncio
import json
import secrets
import time
from base64 import b64decode
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache
from typing import Any
from urllib.parse import quote, urlsplit

from flower.views import BaseHandler, monitor
from pydantic import ValidationError, validate_call
from tornado.httputil import HTTPServerRequest
from tornado.iostream import StreamClosedError
from tornado.web import HTTPError, StaticFileHandler, authenticated

from celeryflow import values
from celeryflow.api.actor import resolve_actor
from celeryflow.api.flows import CeleryFlow
from celeryflow.errors import CeleryFlowError, InvalidInput, InvalidState, NotFound, RunConflict, Unavailable
from celeryflow.model.names import check_name
from celeryflow.web.metrics import Metrics
from celeryflow.web.views import JsonObject

_THREAD_COUNT = 8
_MAX_BODY_OVERHEAD = 1 << 16  # in bytes, in addition to max_value_size
_STATUSES = {NotFound: 404, InvalidInput: 400, RunConflict: 409, InvalidState: 409, Unavailable: 503}
_IDENTIFIER_FIELDS = frozenset({"key", "nodes", "edges", "awaited", "subject", "signature", "values", "choices"})
_NDJSON = "application/x-ndjson"
_PROGRESS_SECONDS = 0.25


@dataclass
class DashboardContext:
    app: CeleryFlow
    metrics: Metrics
    is_loopback: bool
    # Its own threads, so that a slow database does not starve Flower's other pages.
    threads: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(_THREAD_COUNT, "celeryflow-web"))

    async def run_in_thread[T](self, function: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self.threads, function)


def is_cross_site(request: HTTPServerRequest) -> bool:
    site, origin = request.headers.get("Sec-Fetch-Site"), request.headers.get("Origin")
    return site != "same-origin" if site else origin is not None and urlsplit(origin).netloc != request.host


class AuthenticatedHandler(BaseHandler):  # type: ignore[misc]
    @property
    def context(self) -> DashboardContext:
        context: DashboardContext = self.settings["celeryflow"]
        return context

    def set_default_headers(self) -> None:
        """Unlike Flower's, these never let another site read the response."""
        self.set_header("X-Content-Type-Options", "nosniff")
        self.set_header("X-Frame-Options", "SAMEORIGIN")

    @authenticated
    def prepare(self) -> None:
        """Require Flower's login for every HTTP method."""

    @property
    def write_restriction(self) -> str | None:
        """The reason why changes are rejected, or None if they are allowed."""
        options = self.application.options
        if options.read_only:
            return "Flower is in read-only mode. Start it without --read-only to make changes."
        if not (options.basic_auth or options.auth or self.context.is_loopback):
            return "Changes need a login. Start Flower with --basic-auth=USER:PASSWORD or --auth."
        return None

    @property
    def operator(self) -> str:
        if isinstance(self.current_user, str):
            return self.current_user
        if self.application.options.basic_auth:
            return b64decode(self.request.headers["Authorization"].split()[1]).decode().partition(":")[0]
        return resolve_actor(None)


class PageHandler(AuthenticatedHandler):
    """An empty page, which its script renders from the API."""

    def initialize(self, page: str) -> None:
        self._page = page

    def get(self, flow: str | None = None) -> None:
        nonce, key = secrets.token_urlsafe(), self.get_query_argument("key", None) if flow else None
        self.set_header(
            "Content-Security-Policy",
            f"default-src 'self'; script-src 'self' 'nonce-{nonce}'; style-src 'self' 'unsafe-inline'; "
            "img-src 'self' data:; base-uri 'none'",
        )
        setup = {
            "page": self._page,
            "flow": flow,
            "key": key,
            "root": self.reverse_url("main"),
            "writeRestriction": self.write_restriction,
            "xsrf": self.xsrf_token.decode(),
        }
        title = "/".join(filter(None, (flow, key))) or "Flows"
        self.render("flows.html", setup=json.dumps(setup), nonce=nonce, title=values.mask_passwords(title))


class AssetHandler(AuthenticatedHandler, StaticFileHandler):
    def set_extra_headers(self, path: str) -> None:
        self.set_header("Cache-Control", "private, no-cache")  # revalidated, so an upgrade takes effect at once


class _ApiError(HTTPError):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(status)
        self.message = message

    def get_message(self) -> str:
        return self.message


class _ApiHandler(AuthenticatedHandler):
    def initialize(self, function: Callable[..., Any]) -> None:
        self._function = function

    def prepare(self) -> None:
        if not self.current_user:
            raise HTTPError(401, "Log in first.")

    async def call[T](self, function: Callable[[], T]) -> T:
        """Call `function` in the thread pool, and convert its errors to HTTP errors."""
        try:
            return await self.context.run_in_thread(function)
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, each['loc'])):.80}: {each['msg']}" for each in error.errors()[:5])
            raise _ApiError(400, f"{'; '.join(problems)}.") from None
        except CeleryFlowError as error:
            status = next((code for error_type, code in _STATUSES.items() if isinstance(error, error_type)), 500)
            raise _ApiError(status, values.mask_passwords(str(error))) from None

    def invoke(self, /, *args: object, **kwargs: Any) -> Any:
        return _add_validation(self._function)(self.context.app, *args, **kwargs)

    def format_response(self, data: JsonObject) -> str:
        now = self.context.app.runtime.engine.clock.now()
        return json.dumps(_mask_response(data) | {"now": now}, separators=(",", ":"))

    def write_error(self, status_code: int, **details: Any) -> None:
        error = details.get("exc_info", (None, None))[1]
        if status_code == 401 and self.application.options.basic_auth:
            self.set_header("WWW-Authenticate", 'Basic realm="flower"')
        message = (error.get_message() or self._reason) if isinstance(error, HTTPError) else "See Flower's log."
        self._send(json.dumps({"error": message}))

    def _send(self, text: str) -> None:
        self.set_header("Content-Type", "application/json")
        self.set_header("Cache-Control", "no-store")
        self.finish(text)

    def compute_etag(self) -> None:
        return None


class QueryHandler(_ApiHandler):
    async def get(self, *flow: str) -> None:
        names, query = list(map(_check_flow_name, flow)), self.read_query()
        self._send(await self.call(lambda: self.format_response(self.invoke(*names, **query))))

    def read_query(self) -> dict[str, str]:
        """An empty parameter counts as omitted."""
        return {name: text for name in self.request.query_arguments if (text := self.get_query_argument(name))}


class DownloadHandler(QueryHandler):
    """Streams the text that its function yields."""

    async def get(self, *flow: str) -> None:
        names, query = list(map(_check_flow_name, flow)), self.read_query()
        parts = await self.call(lambda: self.invoke(*names, **query))
        part = await self.call(lambda: next(parts, None))
        file_name = quote(f"{names[0]}-{query['node']}.log", safe="")
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        self.set_header("Content-Disposition", f"attachment; filename*=UTF-8''{file_name}")
        self.set_header("Cache-Control", "no-store")
        with suppress(StreamClosedError):
            while part is not None:
                self.write(part)
                await self.flush()
                part = await self.call(lambda: next(parts, None))


class ActionHandler(_ApiHandler):
    async def post(self, *flow: str) -> None:
        self.check_request()
        args = self.operator, *map(_check_flow_name, flow)
        self._send(await self.call(lambda: self.format_response(self.invoke(*args, **self._parse_body()))))

    def check_request(self) -> None:
        if self.write_restriction:
            raise HTTPError(403, self.write_restriction)
        if is_cross_site(self.request):
            raise HTTPError(403, "Another site cannot make changes here.")
        # No form, and no script on another site, can send this type.
        if self.request.headers.get("Content-Type", "").partition(";")[0].strip().lower() != "application/json":
            raise HTTPError(415, "Send a JSON object, with Content-Type: application/json.")
        max_size = self.context.app.runtime.settings.max_value_size + _MAX_BODY_OVERHEAD
        if len(self.request.body) > max_size:
            raise HTTPError(413, f"The body is over {max_size:,} bytes. Send the URL of large data instead.")

    def _parse_body(self) -> dict[str, Any]:
        try:
            body = json.loads(self.request.body or b"{}", parse_float=Decimal, parse_constant=Decimal)
        except (ValueError, ArithmeticError, RecursionError) as error:
            raise InvalidInput(f"The body is not valid JSON: {error}.") from None
        if not isinstance(body, dict):
            raise InvalidInput('The body must be a JSON object, such as {"key": "order-17"}.')
        return body


class BulkActionHandler(ActionHandler):
    """With `Accept: application/x-ndjson`, lines of progress precede the response. A disconnect does not stop it."""

    async def post(self, *flow: str) -> None:
        self.check_request()
        loop, operator, reported_at = asyncio.get_running_loop(), self.operator, 0.0

        def report_progress(done_count: int, total_count: int) -> None:
            nonlocal reported_at
            if self.request.headers.get("Accept") == _NDJSON and time.monotonic() - reported_at > _PROGRESS_SECONDS:
                reported_at = time.monotonic()
                loop.call_soon_threadsafe(self._send_line, {"done": done_count, "total": total_count})

        try:
            text = await self.call(
                lambda: self.format_response(self.invoke(operator, report_progress, **self._parse_body()))
            )
        except _ApiError as error:
            if not reported_at:
                raise
            text = json.dumps({"error": error.message})  # the status has been sent
        self._send(text)

    def _send_line(self, data: JsonObject) -> None:
        self.set_header("Content-Type", _NDJSON)
        self.set_header("X-Accel-Buffering", "no")  # for nginx
        self.write(f"{json.dumps(data)}\n")
        self.flush().add_done_callback(asyncio.Future.exception)  # retrieves the error of a closed connection


class MetricsHandler(monitor.Metrics):  # type: ignore[misc]
    """Flower's metrics and then own_metrics. Flower serves this route without a login, for Prometheus."""

    async def get(self) -> None:
        context: DashboardContext = self.settings["celeryflow"]
        own_metrics = await context.run_in_thread(context.metrics.render)
        await super().get()
        self.write(own_metrics)


def _mask_response(data: Any) -> Any:
    """Mask the passwords in all text but identifiers, which clients send back. Views mask users' values themselves."""
    if isinstance(data, dict):
        return {name: each if name in _IDENTIFIER_FIELDS else _mask_response(each) for name, each in data.items()}
    return list(map(_mask_response, data)) if isinstance(data, list) else values.to_display_data(data)


def _check_flow_name(name: str) -> str:
    try:
        return check_name(name, "a flow", NotFound)
    except NotFound as error:
        raise HTTPError(404, "%s", str(error)) from None


@cache
def _add_validation(function: Callable[..., Any]) -> Callable[..., Any]:
    return validate_call(function, config={"arbitrary_types_allowed": True})  # type: ignore[call-overload,no-any-return]
