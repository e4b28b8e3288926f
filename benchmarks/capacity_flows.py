"""The capacity benchmark's flows. `Deployment` loads this file in the benchmark's process and in its worker."""

import time

from celery import Celery

from celeryflow import CeleryFlow

PARKED_FLOW_COUNT = 300
CHAIN_LENGTH = 5

app = Celery("capacity", set_as_current=False)
flows = CeleryFlow(app, limits={"one": 0, "four": 4})


def get_timestamp():
    return time.time()


def sleep_briefly():
    time.sleep(0.001)


flows.flow("bulk").node(sleep_briefly)
flows.flow("urgent", priority=1).node(get_timestamp)
for number in range(PARKED_FLOW_COUNT):
    flows.flow(f"single{number}", limit="one").node(get_timestamp)

for name, options in {"free": {}, "limited": {"limit": "four"}, "placed": {"resources": {"cpu": 0.25}}}.items():
    chain, parents = flows.flow(name, **options), []
    for index in range(CHAIN_LENGTH):
        parents = [chain.node(name=f"n{index}", after=parents)(get_timestamp)]
