"""Locks and chords use every form of Redis broker that Celery accepts, and unusable servers are refused."""

import pytest
from celery import Celery

from celeryflow import CeleryFlow, ConfigurationError
from tests.harness import Redis, Sentinel, Valkey, reserve_port, wait_until
from tests.harness.server import HOST, release_port
from tests.helpers import TIMEOUT_SECONDS, assert_succeeded

pytestmark = pytest.mark.slow

SOURCE = """
    app.conf.update({settings})
    flow = flows.flow("squares")
    numbers = flow.split(lambda: range(4), name="numbers")
    numbers.shard(lambda item: item * item)
    numbers.merge(lambda results: sum(results))
"""
CREDENTIALS_MODULE = """
from redis import CredentialProvider

class Credentials(CredentialProvider):
    def get_credentials(self):
        return "default", "secret"
"""


@pytest.fixture
def unused_port():
    port = reserve_port()
    yield port
    release_port(port)


def assert_chord_and_locks_work(deployment, client, key_prefix=""):
    """The chord's marker shows that it, and not the sweeper, sent the merge."""
    client.delete("absent", *client.keys("*celery-taskset-meta-*"))
    assert assert_succeeded(deployment.module.flow.start()).result() == 14
    wait_until(lambda: client.keys(f"{key_prefix}celery-taskset-meta-*.c"))
    wait_until(lambda: client.keys(f"{key_prefix}celeryflow:sweeper:*"), TIMEOUT_SECONDS)
    with deployment.flows.runtime.engine.locks.lock_keys("squares", ["key"]):
        assert client.exists(f"{key_prefix}celeryflow:lock:squares:key")


@pytest.mark.parametrize(
    ("url", "settings"),
    [
        ("redis+socket://:secret@{socket_path}", {}),
        ("redis://:secret@{host}:{unused_port}/0;redis://:secret@{host}:{port}/0", {}),
        ("redis://{host}:{port}/0?credential_provider=broker_credentials.Credentials", {}),
        ("redis://{host}:{port}/0", {"broker_password": "secret"}),
    ],
    ids=["socket", "failover", "credential_provider", "broker_password"],
)
def test_broker_url_form(deploy, tmp_path, unused_port, url, settings):
    socket_path = tmp_path / "s"
    with Redis("--requirepass", "secret", "--unixsocket", socket_path) as server:
        server.client.connection_pool.connection_kwargs["password"] = "secret"
        url = url.format(socket_path=socket_path, host=HOST, port=server.port, unused_port=unused_port)
        deployment = deploy(SOURCE.format(settings=settings), env={"CELERY_BROKER_URL": url})
        (deployment.directory / "broker_credentials.py").write_text(CREDENTIALS_MODULE)
        deployment.start_worker(concurrency=1)

        assert_chord_and_locks_work(deployment, server.client)
        deployment.close()


def test_valkey_with_user_limited_to_global_keyprefix(deploy):
    with Valkey() as server:
        server.client.execute_command("ACL", "SETUSER", "app", "on", ">secret", "~app:*", "&*", "+@all")
        settings = {"broker_transport_options": {"global_keyprefix": "app:"}}
        url = f"redis://app:secret@{HOST}:{server.port}/0"
        deployment = deploy(SOURCE.format(settings=settings), env={"CELERY_BROKER_URL": url})
        deployment.start_worker(concurrency=1)

        assert_chord_and_locks_work(deployment, server.client, "app:")
        deployment.close()


@pytest.mark.parametrize(
    ("variable", "setting"),
    [("CELERY_BROKER_URL", "broker_transport_options"), ("CELERYFLOW_REDIS", "result_backend_transport_options")],
)
def test_locks_chords_and_sweeper_follow_sentinel_failover(deploy, unused_port, variable, setting):
    with Sentinel() as sentinel:
        url = f"sentinel://{HOST}:{unused_port}/0;{sentinel.url}"
        deployment = deploy(SOURCE.format(settings={setting: sentinel.transport_options}), env={variable: url})
        worker = deployment.start_worker(concurrency=1)
        assert_chord_and_locks_work(deployment, sentinel.get_primary().client)

        new_primary = sentinel.fail_over()
        new_primary.client.delete("absent", *new_primary.client.keys("celeryflow:sweeper:*"))

        assert_chord_and_locks_work(deployment, new_primary.client)
        assert worker.running
        deployment.close()


def test_sentinel_url_without_master_name_is_refused():
    flows = CeleryFlow(Celery(broker=f"sentinel://{HOST}:1", set_as_current=False))

    with pytest.raises(ConfigurationError, match="Set master_name in broker_transport_options"):
        _ = flows.runtime.redis_connection


@pytest.mark.parametrize("kind", ["read-only", "cluster", "restricted"])
def test_worker_and_doctor_refuse_redis_that_cannot_hold_chords(deploy, unused_port, kind):
    arguments = {
        "read-only": ["--replicaof", HOST, unused_port],
        "cluster": ["--cluster-enabled", "yes", "--cluster-port", unused_port],
        "restricted": ["--user", "default", "on", "nopass", "~other:*", "+@all"],
    }
    with Redis(*arguments[kind]) as server:
        if kind == "cluster":
            server.client.execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
            wait_until(lambda: server.client.cluster("INFO")["cluster_state"] == "ok")
        deployment = deploy(SOURCE.format(settings={}), env={"CELERYFLOW_REDIS": server.url})

        with pytest.raises(RuntimeError, match="refuses the writes of locks and chords"):
            deployment.start_worker()
        assert "refuses the writes of locks and chords" in " ".join(deployment.run_cli("doctor").stdout.split())
