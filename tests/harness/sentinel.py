"""A Redis primary and its replica, monitored by one sentinel."""

from contextlib import ExitStack
from typing import Self

import redis

from tests.harness import programs
from tests.harness.brokers import Redis
from tests.harness.server import HOST, Server
from tests.harness.waiting import wait_until

MASTER_NAME = "primary"


class _SentinelServer(Server):
    def __init__(self, primary: Redis) -> None:
        self._primary_port = primary.port
        super().__init__()

    def prepare(self):
        config_path = self.directory / "sentinel.conf"
        config_path.write_text(
            f"bind {HOST}\nport {self.port}\n"
            f"sentinel monitor {MASTER_NAME} {HOST} {self._primary_port} 1\n"
            f"sentinel down-after-milliseconds {MASTER_NAME} 1000\n"
            f"sentinel failover-timeout {MASTER_NAME} 3000\n"
        )
        return [programs.find_program("redis-server"), config_path, "--sentinel"], {}


class Sentinel:
    def __init__(self) -> None:
        self.servers = [Redis("--repl-diskless-sync-delay", 0) for _ in range(2)]
        self.sentinel = _SentinelServer(self.servers[0])
        self.url = f"sentinel://{HOST}:{self.sentinel.port}/0"
        self.transport_options = {"master_name": MASTER_NAME}
        self._client = redis.Redis(HOST, self.sentinel.port, decode_responses=True, protocol=2)
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        with self._cleanup:
            for process in (*self.servers, self.sentinel, self._client):
                self._cleanup.callback(process.close)
            primary, replica = self.servers
            primary.start()
            self._start_replica(replica, primary)
            self.sentinel.start()
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def get_primary(self) -> Redis:
        port = int(self._client.sentinel_master(MASTER_NAME)["port"])
        return next(server for server in self.servers if server.port == port)

    def fail_over(self) -> Redis:
        """Kill the primary, wait for the promotion of the replica, and restart the old primary as its replica."""
        wait_until(self._has_replica, 60, waiting_for="the sentinel to discover the replica")
        old_primary = self.get_primary()
        old_primary.crash()
        wait_until(lambda: self.get_primary() is not old_primary, 60, waiting_for="a failover")
        new_primary = self.get_primary()
        self._start_replica(old_primary, new_primary)
        return new_primary

    def _has_replica(self) -> bool:
        replicas = self._client.sentinel_slaves(MASTER_NAME)
        return any(replica["flags"] == "slave" and replica["master-link-status"] == "ok" for replica in replicas)

    @staticmethod
    def _start_replica(replica: Redis, primary: Redis) -> None:
        replica.start()
        replica.client.replicaof(HOST, primary.port)
        wait_until(lambda: replica.client.info("replication")["master_link_status"] == "up", waiting_for="replication")
