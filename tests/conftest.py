"""Fixtures over `tests.harness`, whose docstring is the manual. A server starts only for a test that asks for it."""

import os
import signal
from contextlib import ExitStack, contextmanager

import pytest
from pytest_celery import CeleryTestBackend, CeleryTestBroker

from tests.harness import Deployment, PgBouncer, Postgres, RabbitMQ, Redis
from tests.harness.nodes import RedisContainer
from tests.harness.process import SETTING_PREFIXES
from tests.harness.programs import ROOT

pytest_plugins = ["tests.fixtures"]

_LOG_TAIL_LENGTH = 20_000
_open_deployments = []


def pytest_configure():
    # A developer's own settings must not lead a test to a real server.
    for name in [name for name in os.environ if name.startswith(SETTING_PREFIXES)]:
        del os.environ[name]
    # Being terminated then runs the teardowns, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.failed:
        for deployment in _open_deployments:
            report.sections += [
                (f"Log of {each.name}", each.logs()[-_LOG_TAIL_LENGTH:]) for each in deployment.processes
            ]
    return report


@pytest.fixture(scope="session")
def shared_directory():
    """Sample files that are kept beside the repository."""
    directory = ROOT.parent / "shared"
    if not directory.is_dir():
        pytest.skip("The sample files in ../shared are not part of the repository, and are absent here.")
    return directory


@pytest.fixture(scope="session")
def postgres():
    """One cluster for each pytest process. A test may stop or crash it."""
    with Postgres() as server:
        yield server


@pytest.fixture
def database_url(postgres):
    """An empty database."""
    with _create_database(postgres) as url:
        yield url


@pytest.fixture
def redis_server():
    with Redis() as server:
        yield server


@pytest.fixture
def pgbouncer(postgres):
    with PgBouncer(postgres) as server:
        yield server


@pytest.fixture
def rabbitmq():
    with RabbitMQ() as server:
        yield server


@pytest.fixture
def deploy(database_url, redis_server):
    """Makes deployments on this test's database and Redis."""
    with _open_deployer(database_url, redis_server) as deploy:
        yield deploy


@pytest.fixture(scope="module")
def deploy_module(postgres):
    """`deploy` for a module-scoped fixture, so that several tests can share a worker."""
    with _create_database(postgres) as url, Redis() as redis, _open_deployer(url, redis) as deploy:
        yield deploy


@contextmanager
def _create_database(postgres):
    url = postgres.create_database()
    try:
        yield url
    finally:
        postgres.thaw()  # whatever the test did to the server, the next one finds it up
        postgres.start()
        postgres.drop_database(url)


@contextmanager
def _open_deployer(database_url, redis):
    with ExitStack() as cleanup:

        def deploy(source, **options):
            deployment = Deployment(source, **{"database_url": database_url, "redis": redis, **options})
            _open_deployments.append(deployment)
            cleanup.callback(_open_deployments.remove, deployment)
            return cleanup.enter_context(deployment)

        yield deploy


# pytest-celery's own fixtures, `celery_setup` among them, use the ones below instead of Docker.


@pytest.fixture
def celery_source():
    """The module that `celery_worker` serves. Override it to serve your own."""
    return """
        from celery import Celery
        from pytest_celery import ping

        app = Celery(__name__)
    """


@pytest.fixture
def celery_deployment(deploy, celery_source, redis_server):
    return deploy(celery_source, env={"CELERY_RESULT_BACKEND": redis_server.url})


@pytest.fixture
def celery_broker(redis_server):
    return CeleryTestBroker(RedisContainer(redis_server))


@pytest.fixture
def celery_backend(redis_server):
    return CeleryTestBackend(RedisContainer(redis_server))


@pytest.fixture
def celery_setup_app(celery_deployment):
    return celery_deployment.app


@pytest.fixture
def celery_worker(celery_deployment):
    return celery_deployment.start_worker()
