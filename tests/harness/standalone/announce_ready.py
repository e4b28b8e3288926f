"""Loaded by each worker, to say that it is ready at any log level."""

import sys

from celery.signals import worker_ready


@worker_ready.connect
def announce(**_):
    print("The worker is consuming.", file=sys.__stderr__, flush=True)
