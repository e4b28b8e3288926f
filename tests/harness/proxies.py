"""Proxy servers. `route(url)` gives the URL that goes through them."""

import sys

from tests.harness import programs
from tests.harness.postgres import Postgres
from tests.harness.process import STANDALONE
from tests.harness.server import HOST, Server

_PGBOUNCER_SETTINGS = """\
[databases]
* = host={host} port={upstream_port} user=postgres

[pgbouncer]
listen_addr = {host}
listen_port = {port}
unix_socket_dir =
auth_type = any
pool_mode = transaction
default_pool_size = {pool_size}
max_client_conn = 500
server_login_retry = 1
; Moves clients between sessions as often as it can, which exposes any reliance on session state.
server_round_robin = 1
"""


class PgBouncer(Server):
    """Pools every database of a Postgres by transaction."""

    stop_signal = "SIGKILL"  # what the other signals wait for differs between versions
    refuses_root = True

    def __init__(self, postgres: Postgres, *, pool_size: int = 10) -> None:
        self._settings = {"upstream_port": postgres.port, "pool_size": pool_size}
        super().__init__()

    def prepare(self):
        settings = self.directory / "pgbouncer.ini"
        settings.write_text(_PGBOUNCER_SETTINGS.format(host=HOST, port=self.port, **self._settings))
        settings.chmod(0o644)
        return [programs.find_program("pgbouncer"), settings], {}


class LatencyProxy(Server):
    """Adds at least `seconds` to each round trip. Stopping it cuts the connections; freezing it stalls them."""

    def __init__(self, upstream: Server, seconds: float = 0.001) -> None:
        self._arguments = [upstream.port, seconds]
        super().__init__()

    def prepare(self):
        return [sys.executable, STANDALONE / "latency_proxy.py", self.port, *self._arguments], {}
