"""Limits, queues, sites and workers, and the doctor's findings."""

from dataclasses import asdict
from datetime import datetime
from typing import Any

from celeryflow.api.doctor import diagnose
from celeryflow.api.flows import CeleryFlow
from celeryflow.web.views import JsonObject


def get_capacity(app: CeleryFlow) -> JsonObject:
    lists: JsonObject = {"limits": app.limits(), "queues": app.queues(), "sites": app.sites(), "workers": app.workers()}
    return {name: [asdict(row, dict_factory=_convert_datetimes) for row in rows] for name, rows in lists.items()}


def get_findings(app: CeleryFlow) -> JsonObject:
    return {"findings": [asdict(finding) for finding in diagnose(app)]}


def _convert_datetimes(fields: list[tuple[str, Any]]) -> JsonObject:
    return {name: value.timestamp() if isinstance(value, datetime) else value for name, value in fields}
