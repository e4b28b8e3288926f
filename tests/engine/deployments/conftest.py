import pytest

from celeryflow.testing import simulate


@pytest.fixture
def database(request, tmp_path):
    """SQLite, unless the test parametrizes it indirectly with "postgres"."""
    if getattr(request, "param", None) == "postgres":
        return request.getfixturevalue("database_url")
    return f"sqlite:///{tmp_path}/flows.db"


@pytest.fixture
def simulate_version(database):
    """Each call simulates one version of the code, from `now`, on the same database."""
    return lambda flows, now: simulate(flows, now=now, database=database)
