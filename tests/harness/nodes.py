"""pytest-celery's nodes, over processes instead of Docker containers."""

from pytest_celery import CeleryTestWorker

from tests.harness.brokers import Redis


class Worker(CeleryTestWorker):
    """A pytest-celery worker node that also answers as its CeleryProcess does."""

    __hash__ = object.__hash__

    def __getattr__(self, name):
        return getattr(self.container, name)

    def kill(self, signal="SIGKILL", reload_container=True, **options):
        return self.container.kill(signal, **options)

    def restart(self, reload_container=True, force=False, **options):
        self.container.restart(**options)

    def wait_for_log(self, log, message="", timeout=30, **options):
        self.container.wait_for_log(log, timeout, **options)

    def assert_log_does_not_exist(self, log, message="", timeout=1):
        try:
            self.wait_for_log(log, timeout=timeout)
        except TimeoutError, RuntimeError:
            return
        raise AssertionError(message or f"{self.name()} logged {log!r}.")


class RedisContainer:
    """A Redis as the container of a broker or backend node."""

    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self.celeryconfig = {"url": redis.url, "host_url": redis.url}

    def __getattr__(self, name):
        return getattr(self._redis, name)

    @property
    def status(self) -> str:
        return "running" if self._redis.running else "exited"

    def ready(self) -> bool:
        return self._redis.is_ready()

    def reload(self) -> None:
        """Nothing is cached."""

    def teardown(self) -> None:
        """The fixture that started the server closes it."""
