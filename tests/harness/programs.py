"""Finds the programs that the tests need, and installs those that are missing.

`python -m tests.harness.programs [NAME ...]` does it up front and prints where each one is.
"""

import fcntl
import glob
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CONDA_DIRECTORY = ROOT / ".servers"
SERVICE_POLICY = Path("/usr/sbin/policy-rc.d")


class MissingProgramError(RuntimeError):
    """A program is not installed, and could not be."""


@dataclass(frozen=True)
class Program:
    name: str
    debian_package: str | None
    conda_package: str | None
    directories: str | None = None  # a glob, searched before PATH
    aliases: tuple[str, ...] = ()
    conda_executable: str | None = None  # set if only conda-forge's version will do, so PATH is not searched


PROGRAMS = {
    program.name: program
    for program in (
        Program("postgres", "postgresql", "postgresql", directories="/usr/lib/postgresql/*/bin"),
        Program("redis-server", "redis-server", "redis-server"),
        Program("pgbouncer", "pgbouncer", None, directories="/usr/sbin"),
        Program("nginx", "nginx-light", "nginx", directories="/usr/sbin"),
        # Debian's wrapper on PATH would switch user and use the system's directories.
        Program("rabbitmq-server", "rabbitmq-server", "rabbitmq-server", directories="/usr/lib/rabbitmq/bin"),
        Program("rabbitmq-4", None, "rabbitmq-server>=4", conda_executable="rabbitmq-server"),
        Program("valkey-server", None, "valkey-server"),
        Program("sshd", "openssh-server", "openssh", directories="/usr/sbin"),
        Program("vsftpd", "vsftpd", None, directories="/usr/sbin"),
        Program("chromium", "chromium", None, aliases=("chromium-browser", "google-chrome")),
        # Debian 12 has only the retired first version.
        Program("docker-compose", None, "docker-compose"),
    )
}


@cache
def find_program(name: str) -> Path:
    """The path of one of PROGRAMS, installed first if it is missing."""
    program = PROGRAMS[name]
    if path := _locate_program(program):
        return path
    with _installation_lock():
        return _locate_program(program) or _install_program(program)


def _locate_program(program: Program) -> Path | None:
    if program.conda_executable:
        executable = CONDA_DIRECTORY / program.name / "bin" / program.conda_executable
        return executable if executable.exists() else None
    directories = [
        str(CONDA_DIRECTORY / program.name / "bin"),
        *sorted(glob.glob(program.directories or ""), reverse=True),
        *os.get_exec_path(),
    ]
    for name in (program.name, *program.aliases):
        if path := shutil.which(name, path=os.pathsep.join(directories)):
            return Path(path)
    return None


@contextmanager
def _installation_lock() -> Iterator[None]:
    CONDA_DIRECTORY.mkdir(exist_ok=True)
    with (CONDA_DIRECTORY / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _install_program(program: Program) -> Path:
    errors = []
    for package, install in (program.debian_package, _install_with_apt), (program.conda_package, _install_with_conda):
        if package is None:
            continue
        try:
            install(program)
        except MissingProgramError as error:
            errors.append(str(error))
            continue
        if path := _locate_program(program):
            return path
        errors.append(f"The package {package} was installed, but holds no such program.")
    raise MissingProgramError(
        f"The tests need {program.name}, which is not on PATH and could not be installed. "
        "Install it yourself, or fix one of these errors:\n- " + "\n- ".join(errors)
    )


def _install_with_apt(program: Program) -> None:
    if not shutil.which("apt-get"):
        raise MissingProgramError(f"Debian's {program.debian_package} needs apt-get.")
    print(f"Installing Debian's {program.debian_package}", file=sys.stderr)
    apt = ("env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "--yes", "-o", "DPkg::Lock::Timeout=120")
    _run_as_root(*apt, "update")
    with _prevent_service_start():
        _run_as_root(*apt, "install", "--no-install-recommends", program.debian_package)


@contextmanager
def _prevent_service_start() -> Iterator[None]:
    """Stop packages from starting their system services, now or at the next boot."""
    enabled_before = _list_enabled_services()
    creates_policy = not SERVICE_POLICY.exists()
    if creates_policy:
        _run_as_root("sh", "-c", 'printf "#!/bin/sh\\nexit 101\\n" > "$0" && chmod 755 "$0"', SERVICE_POLICY)
    try:
        yield
    finally:
        if creates_policy:
            _run_as_root("rm", SERVICE_POLICY)
    if shutil.which("systemctl") and (added := _list_enabled_services() - enabled_before):
        _run_as_root("systemctl", "disable", *added)


def _list_enabled_services() -> set[str]:
    return {link.name for link in Path("/etc/systemd/system").glob("*.wants/*")}


def _install_with_conda(program: Program) -> None:
    conda = shutil.which("micromamba") or shutil.which("mamba") or shutil.which("conda")
    if not conda:
        raise MissingProgramError(f"conda-forge's {program.conda_package} needs micromamba, mamba or conda on PATH.")
    print(f"Installing conda-forge's {program.conda_package}", file=sys.stderr)
    prefix = CONDA_DIRECTORY / program.name
    _run(conda, "create", "--yes", "-p", prefix, "--override-channels", "-c", "conda-forge", program.conda_package)


def _run_as_root(*command: object) -> None:
    if os.geteuid() == 0:
        _run(*command)
    elif shutil.which("sudo"):
        _run("sudo", "--non-interactive", *command)
    else:
        raise MissingProgramError("Debian's packages need root, or sudo without a password.")


def _run(*command: object) -> None:
    arguments = [str(argument) for argument in command]
    done = subprocess.run(
        arguments, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    if done.returncode:
        raise MissingProgramError(f"`{' '.join(arguments)}` failed: {done.stdout[-1500:].strip()}")


def main(names: list[str]) -> None:
    if unknown := set(names) - set(PROGRAMS):
        sys.exit(f"Unknown program {', '.join(sorted(unknown))}. Choose from: {', '.join(PROGRAMS)}.")
    try:
        for name in names or PROGRAMS:
            print(f"{name:16} {find_program(name)}")
    except MissingProgramError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(sys.argv[1:])
