"""The Flows tab in Flower, and the JSON API behind it. Flower and Tornado are imported only when it is served."""

from typing import Any

lazy import flower.command

lazy from celeryflow.api.flows import CeleryFlow
lazy from celeryflow.web.server import create_flower, serve_on_loopback


def extend_flower() -> None:
    """Make `celery flower` build a Flower with the tab. Flower has no plugin API of its own."""

    def create(**settings: Any) -> Any:  # defers the import of the server until Flower starts
        return create_flower(**settings)

    flower.command.Flower = create


def serve_embedded(flows: CeleryFlow, port: int) -> None:
    """Serve Flower on loopback, without a login, for flows in embedded mode. Return on Ctrl-C."""
    serve_on_loopback(flows, port)
