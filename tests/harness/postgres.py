"""A private PostgreSQL cluster."""

import subprocess
from collections.abc import Mapping
from urllib.parse import urlsplit
from uuid import uuid4

import psycopg
from psycopg.sql import SQL, Identifier

from tests.harness import programs
from tests.harness.process import build_environment
from tests.harness.server import HOST, Server


def run_sql(url: str, statement, *params: object) -> list[tuple]:
    """Run one statement, with `%s` for each parameter, on a connection of its own."""
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, params or None)
        return cursor.fetchall() if cursor.description else []


class Postgres(Server):
    """Commits survive `crash()` either way; `fsync=True` makes them cost what they do in production."""

    stop_signal = "SIGINT"  # SIGTERM would wait for the clients to leave
    refuses_root = True

    def __init__(self, *, fsync: bool = False, settings: Mapping[str, object] | None = None) -> None:
        self._settings = {"fsync": fsync, "full_page_writes": fsync, "max_connections": 300, **(settings or {})}
        super().__init__()
        self.url = f"postgresql://postgres@{HOST}:{self.port}/postgres"

    def prepare(self):
        postgres = programs.find_program("postgres").resolve()
        data = self.directory / "data"
        self.create_data_directory(postgres.parent, data)
        settings = {**self._settings, "listen_addresses": HOST, "port": self.port, "unix_socket_directories": ""}
        return [postgres, "-D", data, *(f"--{name}={value}" for name, value in settings.items())], {}

    def create_data_directory(self, binary_directory, data_directory):
        options = ["--no-sync", "--no-locale", "-EUTF8", "-Upostgres", "-Atrust"]
        self._run_program([binary_directory / "initdb", *options, data_directory])

    def _run_program(self, command):
        process = subprocess.run(
            command, cwd=self.directory, env=build_environment(), capture_output=True, text=True, **self._account
        )
        if process.returncode:
            raise RuntimeError(f"{command[0].name} failed:\n{process.stderr}")

    def start(self) -> None:
        if not self.running:
            self.kill()
            # After a crash it names a process id that another program may have been given since.
            (self.directory / "data" / "postmaster.pid").unlink(missing_ok=True)
        super().start()

    def is_ready(self) -> bool:
        try:
            return self.running and bool(run_sql(self.url, "SELECT 1"))
        except psycopg.OperationalError:
            return False

    def create_database(self) -> str:
        """Create an empty database and return its URL."""
        name = f"test_{uuid4().hex[:12]}"
        run_sql(self.url, SQL("CREATE DATABASE {}").format(Identifier(name)))
        return urlsplit(self.url)._replace(path=name).geturl()

    def drop_database(self, url: str) -> None:
        name = urlsplit(url).path.lstrip("/")
        run_sql(self.url, SQL("DROP DATABASE IF EXISTS {} WITH (FORCE)").format(Identifier(name)))

    def close(self) -> None:
        try:
            self.kill("SIGQUIT")  # as quick as SIGKILL, but frees its shared memory
        finally:
            super().close()
