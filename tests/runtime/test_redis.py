"""Redis with TLS, and Redis shared with another installation."""

import ssl
import subprocess

import pytest
from celery import Celery

from celeryflow import CeleryFlow, ConfigurationError
from celeryflow.runtime.locks import RedisLocks
from celeryflow.runtime.redis_connection import RedisConnection
from tests.harness import Deployment, programs
from tests.harness.brokers import Redis
from tests.harness.server import HOST
from tests.helpers import TIMEOUT_SECONDS, assert_succeeded

SOURCE = """
    flow = flows.flow("squares")
    numbers = flow.split(lambda: range(4), name="numbers")
    numbers.shard(lambda item: item * item)
    numbers.merge(lambda results: sum(results))
"""


class TlsRedis(Redis):
    def prepare(self):
        self.certificate, key = self.directory / "certificate.pem", self.directory / "key.pem"
        request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=redis"]
        files = ["-addext", f"subjectAltName=IP:{HOST}", "-keyout", key, "-out", self.certificate]
        subprocess.run([*request, *files], check=True, capture_output=True)
        tls = ["--tls-cert-file", self.certificate, "--tls-key-file", key, "--tls-auth-clients", "no"]
        ports = ["--port", 0, "--tls-port", self.port]
        return [programs.find_program("redis-server"), "--bind", HOST, "--save", "", *ports, *tls], {}


@pytest.fixture(scope="module")
def tls_redis():
    with TlsRedis() as server:
        yield server


@pytest.mark.parametrize(
    ("url", "through_settings"),
    [
        ("rediss://{address}/0", False),
        ("rediss://{address}/0?ssl_cert_reqs=CERT_NONE", False),
        ("rediss://{address}/0?ssl_cert_reqs=CERT_REQUIRED&ssl_ca_certs={certificate}", False),
        ("rediss://{address}/0", True),
        ("redis://{address}/0", True),
    ],
)
def test_locks_and_chords_use_tls_settings_of_broker(tls_redis, url, through_settings):
    url = url.format(address=f"{HOST}:{tls_redis.port}", certificate=tls_redis.certificate)
    with Celery(broker=url, set_as_current=False) as app, CeleryFlow(app) as flows:
        if through_settings:
            app.conf.broker_use_ssl = {"ssl_cert_reqs": 2, "ssl_ca_certs": str(tls_redis.certificate)}

        assert RedisLocks(flows.runtime.redis_connection).acquire("free", 0.001, "me")
        assert flows.runtime.dispatcher.chord_app.backend.client.ping()


def test_locks_use_ssl_ca_data_of_broker(tls_redis):
    with Celery(broker=f"rediss://{HOST}:{tls_redis.port}/0", set_as_current=False) as app:
        app.conf.broker_use_ssl = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_ca_data": tls_redis.certificate.read_text()}

        assert RedisLocks(RedisConnection(app, None)).acquire("free", 0.001, "me")


def test_chord_runs_on_tls_broker(tls_redis, database_url):
    url = f"rediss://{HOST}:{tls_redis.port}/0?ssl_cert_reqs=CERT_REQUIRED&ssl_ca_certs={tls_redis.certificate}"
    with Deployment(SOURCE, database_url=database_url, redis=tls_redis, env={"CELERY_BROKER_URL": url}) as deployment:
        deployment.start_worker(env={"CELERYFLOW_NO_SWEEPER": "1"})

        assert assert_succeeded(deployment.module.flow.start()).result() == 14


def test_separate_redis_verifies_certificate_unless_url_disables_it():
    app = Celery(set_as_current=False)

    for query, expected in ("", ssl.CERT_REQUIRED), ("?ssl_cert_reqs=CERT_NONE", ssl.CERT_NONE):
        pool = RedisConnection(app, f"rediss://cache/1{query}").client.connection_pool
        assert pool.connection_kwargs["ssl_cert_reqs"] == expected


def test_invalid_url_error_omits_password():
    with pytest.raises(ConfigurationError, match="percent-encoded") as raised:
        RedisConnection(Celery(set_as_current=False), "redis://:hunter/2@cache/0")

    assert "hunter" not in str(raised.value)


def test_installations_sharing_only_redis_each_elect_sweeper(deploy, postgres):
    def make_source(prefix):
        return f"""
            app.conf.broker_transport_options = {{"global_keyprefix": "{prefix}:"}}
            flow = flows.flow("sleep")
            flow.node(name="sleep")(lambda ctx: ctx.sleep(0.1))
        """

    staging = deploy(make_source("staging"))
    staging.start_worker(concurrency=1)
    assert_succeeded(staging.module.flow.start())

    with Deployment(make_source("live"), database_url=postgres.create_database(), redis=staging.redis) as live:
        live.start_worker(concurrency=1)

        assert live.module.flow.start().wait(TIMEOUT_SECONDS).state == "succeeded"
