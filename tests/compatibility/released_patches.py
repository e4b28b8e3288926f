"""Patches the internals of 0.1.0, in every process of the scenario. Its names are those of that release."""

import os
import time

from celeryflow.engine import follow_up
from celeryflow.engine.local import DatabaseClock

# Dates the data in the past, so that its timers and leases have expired on any date when the tests run.
DatabaseClock.now = lambda clock: time.time() - float(os.environ["CLOCK_OFFSET_SECONDS"])

_process_entries = follow_up._keep_all


def skip_outbox_entries(*kinds):
    """Leave outbox entries of these kinds unprocessed, as a crash after their commit does."""

    def process_other_entries(engine, entries):
        _process_entries(engine, [entry for entry in entries if entry.kind not in kinds])

    follow_up._keep_all = process_other_entries


skip_outbox_entries("supersede")
