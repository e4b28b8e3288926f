"""What all private servers share: a loopback port, a scratch directory, and a way to be stopped."""

import os
import pwd
import random
import shutil
import socket
import tempfile
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from tests.harness.process import Environment, Process

HOST = "127.0.0.1"

# Below the range of outgoing connections, which could take a stopped server's port.
_PORTS = range(16_000, 25_000)
_reservations: dict[int, socket.socket] = {}


def reserve_port() -> int:
    """A TCP port that no other test run will pick until `release_port`, even while nothing listens on it."""
    while True:
        port = random.SystemRandom().choice(_PORTS)
        # Holding the UDP port of the same number is a lock between processes that ends with its holder.
        reservation = socket.socket(type=socket.SOCK_DGRAM)
        try:
            reservation.bind((HOST, port))
            with socket.socket() as test_socket:
                test_socket.bind((HOST, port))
        except OSError:
            reservation.close()
        else:
            _reservations[port] = reservation
            return port


def release_port(port: int) -> None:
    if reservation := _reservations.pop(port, None):
        reservation.close()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def get_unprivileged_options() -> dict[str, object]:
    """Popen options for the programs that refuse to run as root."""
    if os.geteuid() != 0:
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


class Server(Process):
    stop_signal = "SIGTERM"
    refuses_root = False

    def __init__(self) -> None:
        self.port = reserve_port()
        self.directory = Path(tempfile.mkdtemp(prefix="celeryflow-"))
        self._account = get_unprivileged_options() if self.refuses_root else {}
        if self._account:
            os.chown(self.directory, self._account["user"], self._account["group"])
        try:
            command, env = self.prepare()
        except BaseException:
            shutil.rmtree(self.directory)
            raise
        super().__init__(type(self).__name__, command, env=env, cwd=self.directory, **self._account)

    def prepare(self) -> tuple[Sequence[object], Environment]:
        """Fill the directory, and return the command and its environment."""
        raise NotImplementedError

    def is_ready(self) -> bool:
        return self.running and is_listening(self.port)

    def route(self, url: str) -> str:
        """The same URL, leading to this server."""
        parts = urlsplit(url)
        credentials, at, _ = parts.netloc.rpartition("@")
        return parts._replace(netloc=f"{credentials}{at}{HOST}:{self.port}").geturl()

    def stop(self) -> None:
        """Shut down gracefully."""
        self.kill(self.stop_signal)

    def crash(self) -> None:
        """Kill every process of the server at once."""
        self.kill()

    def close(self) -> None:
        super().close()
        shutil.rmtree(self.directory, ignore_errors=True)
        release_port(self.port)
