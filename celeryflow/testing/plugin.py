"""The pytest plugin."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack

import pytest

from celeryflow import testing


@pytest.fixture
def simulate() -> Iterator[Callable[..., testing.Simulation]]:
    """`sim = simulate(flows, now=...)` starts a celeryflow simulation that lasts until the test ends."""
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(testing.simulate(*arguments, **options))
