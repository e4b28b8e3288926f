"""The flows behind the `search` benchmark. It is loaded as a deployment's source."""

import time

from celery import Celery

from celeryflow import CeleryFlow, Needs

app = Celery(__name__)
flows = CeleryFlow(app)

for name in ("orders", "invoices"):
    flows.flow(name).node(lambda: None, name="first")
    flows[name].node(lambda first: time.sleep(0.01), name="second")

# Meeting its need takes the lineage lock, which a repair holds.
flows.flow("live", needs=[Needs("invoices")]).node(lambda: time.time(), name="get_time")
