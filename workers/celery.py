"""The Celery app and its flows: loaded by `celery -A workers` and `celeryflow -A workers`.

The broker and the database come from CELERY_BROKER_URL and CELERYFLOW_DATABASE.
"""

import logging

from celery import Celery

from celeryflow import CeleryFlow, Event

FLOW_MODULES = ["holidays", "orders", "ledger", "close", "stuck_orders"]

app = Celery("back_office", include=[*(f"workers.flows.{name}" for name in FLOW_MODULES), "workers.partner"])
app.conf.update(timezone="Asia/Shanghai", worker_send_task_events=True)
flows = CeleryFlow(app, keep="90d")


@flows.on("run_failed")
@flows.on("deadline_missed")
def log_alert(event: Event) -> None:
    """A real deployment would call its paging service here."""
    logging.getLogger("back_office.alerts").error("%s", event)
