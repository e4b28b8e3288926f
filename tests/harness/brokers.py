"""Private message brokers."""

import os
import shutil
import subprocess

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from tests.harness import programs
from tests.harness.server import HOST, Server, release_port, reserve_port


class Redis(Server):
    """Keeps nothing on disk, so it always starts empty. `arguments` are added to the server's command line."""

    program = "redis-server"

    def __init__(self, *arguments: object) -> None:
        self._arguments = arguments
        super().__init__()
        self.url = f"redis://{HOST}:{self.port}/0"
        self.client = redis.Redis.from_url(self.url, decode_responses=True, retry=Retry(NoBackoff(), 1))

    def prepare(self):
        return [
            programs.find_program(self.program),
            "--bind",
            HOST,
            "--port",
            self.port,
            "--save",
            "",
            *self._arguments,
        ], {}

    def flush(self) -> None:
        self.client.flushall()

    def close(self) -> None:
        self.client.close()
        super().close()


class Valkey(Redis):
    program = "valkey-server"


class _ErlangPortMapper(Server):
    """Left to itself, Erlang would start a daemon on every interface that outlives the node."""

    def __init__(self, search_path: str) -> None:
        self._search_path = search_path
        super().__init__()

    def prepare(self):
        return [shutil.which("epmd", path=self._search_path), "-address", HOST, "-port", self.port], {}


class RabbitMQ(Server):
    """`settings` are added to rabbitmq.conf."""

    program = "rabbitmq-server"

    def __init__(self, settings: dict[str, object] | None = None) -> None:
        self._settings, self._executable = settings or {}, programs.find_program(self.program)
        # conda-forge keeps Erlang beside RabbitMQ.
        self._search_path = os.pathsep.join([str(self._executable.parent), *os.get_exec_path()])
        self._port_mapper = _ErlangPortMapper(self._search_path)
        self._distribution_port = reserve_port()
        super().__init__()
        self.url = f"amqp://guest:guest@{HOST}:{self.port}//"

    def prepare(self):
        settings = {"listeners.tcp.1": f"{HOST}:{self.port}", **self._settings}
        (self.directory / "rabbitmq.conf").write_text(
            "".join(f"{name} = {value}\n" for name, value in settings.items())
        )
        (self.directory / "plugins").write_text("[].\n")
        return [self._executable], {
            "PATH": self._search_path,
            "HOME": self.directory,
            "ERL_EPMD_ADDRESS": HOST,
            "ERL_EPMD_PORT": self._port_mapper.port,
            # ERL_AFLAGS also reaches the short-lived nodes that RabbitMQ starts.
            "ERL_AFLAGS": "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
            "RABBITMQ_NODENAME": f"rabbit{self.port}@localhost",
            "RABBITMQ_NODE_IP_ADDRESS": HOST,
            "RABBITMQ_NODE_PORT": self.port,
            "RABBITMQ_DIST_PORT": self._distribution_port,
            "RABBITMQ_CONF_ENV_FILE": self.directory / "absent.conf",
            "RABBITMQ_ADVANCED_CONFIG_FILE": self.directory / "absent.config",
            "RABBITMQ_CONFIG_FILE": self.directory / "rabbitmq.conf",
            "RABBITMQ_ENABLED_PLUGINS_FILE": self.directory / "plugins",
            "RABBITMQ_MNESIA_BASE": self.directory / "data",
            "RABBITMQ_LOG_BASE": self.directory,
            "RABBITMQ_LOGS": "-",
        }

    def start(self) -> None:
        self._port_mapper.start()
        super().start()

    def run_rabbitmqctl(self, *arguments: object) -> str:
        command = [self._executable.with_name("rabbitmqctl"), "--silent", *map(str, arguments)]
        return subprocess.run(command, env=self.env, check=True, capture_output=True, text=True, timeout=60).stdout

    def close(self) -> None:
        super().close()
        self._port_mapper.close()
        release_port(self._distribution_port)


class RabbitMQ4(RabbitMQ):
    program = "rabbitmq-4"
