import pytest

from celeryflow import CeleryFlow
from celeryflow.testing import simulate
from tests.files.fixtures import *  # noqa: F403


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def flows():
    return CeleryFlow()


@pytest.fixture
def flow(flows):
    return flows.flow("books", period="day")


@pytest.fixture
def simulation(flows):
    """Enter it after the nodes are declared."""
    return simulate(flows, now="2027-01-04T10:00+00:00")


@pytest.fixture
def list_tree(tmp_path):
    """Return a function that lists a directory recursively, including hidden files."""
    return lambda name: sorted(str(path.relative_to(tmp_path / name)) for path in (tmp_path / name).rglob("*"))
