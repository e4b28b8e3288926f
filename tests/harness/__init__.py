"""Real servers and real Celery processes for tests, chaos runs and benchmarks.

Everything listens on loopback only, works as a context manager, and ends the processes that it started.

Servers, each with `.port`, `.start()`, `.stop()`, `.crash()`, `.freeze()`, `.thaw()` and `.logs()`. The port survives a
restart.

    Postgres(fsync=False, settings={})   .create_database() -> url, .drop_database(url), .url
    Replica(postgres)                    .pause_replication(), .promote() -> `postgres` serves the replica's data
    Redis(*arguments), Valkey(...)       .url, .client, .flush(); it always starts empty
    PgBouncer(postgres)                  .route(url) -> the same database, pooled by transaction
    LatencyProxy(server, seconds)        .route(url) -> the same server, `seconds` slower each round trip
    RabbitMQ(settings), RabbitMQ4(...)   .url, .run_rabbitmqctl(*arguments)

`Sentinel()` is a Redis primary, a replica and a sentinel, with `.url`, `.transport_options`, `.get_primary()` and
`.fail_over()`.

`DisconnectProxy(server)` is a TCP proxy with `.route(url)`. `.disconnect_at(n, delivered=)` closes a connection at
the nth request, and `.freeze_connections()` makes the open ones unresponsive.

`file_servers` has S3Server, FtpServer, FtpsServer and SftpServer, each with `.create_store()`.

Processes:

    CeleryProcess(module, "worker" | "beat" | "flower", env={"CELERY_BROKER_URL": ...}, cwd=, args=,
                  pool=, concurrency=, queues=, loglevel=)
        .logs(), .wait_for_log(text), .pid, .running, .children(), .kill(signal) -> exit code, .send_signal(signal),
        .wait(), .freeze(), .thaw(), .restart(); Flower has .url

A deployment is one module, imported here and by the processes that it starts. In a test:

    def test_a_node_runs_once(deploy):
        d = deploy('''
            flow = flows.flow("greet")

            @flow.node
            def hello():
                record("hello")
                block_until_released("gate")
        ''')
        d.start_worker()
        run = d.module.flow.start()
        d.wait_until_blocked("gate")
        d.release("gate")
        run.wait(timeout=30)
        assert d.get_records() == [("hello",)]

The module always has `record(*fields)` and `block_until_released(name)`. Unless it defines `app`, it also gets
`Celery`, all of celeryflow's names, `app`, and (unless it defines that) `flows`.

    deploy(source_or_path, env={})       a value of None in `env` removes the variable
    Deployment(source_or_path, database_url=, redis=, env={})   the same without pytest
        .module, .app, .flows, .name, .directory, .env, .database_url, .redis
        .start_worker(concurrency=2, pool="prefork", queues=None, env=None, args=())
        .start_beat(*args), .start_flower(*args)
        .run_cli(*args) -> CompletedProcess, .spawn(*args) -> a `celeryflow` command left running
        .run_sql(text, *params) -> rows, .rewrite(source), .logs()
        .get_records(*first_fields) -> tuples with .time and .pid, .wait_until_blocked(name), .release(name)

`wait_until(predicate, timeout=30)` returns the predicate's first true value. `programs.find_program("chromium")`
gives a program's path, installing it if need be. The fixtures are in tests/conftest.py.
"""

# Lazy, so that a benchmark which only needs servers does not load pytest-celery and its Celery app.
lazy from tests.harness.brokers import RabbitMQ, RabbitMQ4, Redis, Valkey
lazy from tests.harness.celery_process import CeleryProcess
lazy from tests.harness.deployment import Deployment
lazy from tests.harness.disconnect_proxy import DisconnectProxy
lazy from tests.harness.postgres import Postgres
lazy from tests.harness.process import Process
lazy from tests.harness.proxies import LatencyProxy, PgBouncer
lazy from tests.harness.replica import Replica
lazy from tests.harness.sentinel import Sentinel
lazy from tests.harness.server import reserve_port
lazy from tests.harness.waiting import wait_until

__all__ = [
    "CeleryProcess",
    "Deployment",
    "DisconnectProxy",
    "LatencyProxy",
    "PgBouncer",
    "Postgres",
    "Process",
    "RabbitMQ",
    "RabbitMQ4",
    "Redis",
    "Replica",
    "Sentinel",
    "Valkey",
    "reserve_port",
    "wait_until",
]
