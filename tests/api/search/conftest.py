from contextlib import ExitStack

import pytest

from celeryflow import CeleryFlow
from celeryflow.testing import simulate


@pytest.fixture
def flows():
    return CeleryFlow()


@pytest.fixture
def errors():
    """The exception that the node of each run raises, by key."""
    return {}


@pytest.fixture
def executed():
    """The runs whose node has executed, as "flow/key"."""
    return []


@pytest.fixture
def declare_flow(flows, errors, executed):
    def declare(name, **options):
        flow = flows.flow(name, **options)

        @flow.node
        def work(ctx):
            executed.append(f"{ctx.flow}/{ctx.key}")
            if ctx.key in errors:
                raise errors[ctx.key]

        return flow

    return declare


@pytest.fixture(params=["sqlite", "postgresql"])
def start_simulation(request, flows):
    url = request.getfixturevalue("database_url") if request.param == "postgresql" else None
    with ExitStack() as stack:
        yield lambda now="2027-01-10T12:00Z": stack.enter_context(simulate(flows, now, url))
