"""The module that the canvas peer's `celery worker` loads."""

import os

from benchmarks.peers.canvas_tasks import build_app

app = build_app(os.environ["CELERY_BROKER_URL"])
