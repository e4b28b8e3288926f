"""Run benchmarks on private servers: `python -m benchmarks [SUITE ...] [--quick]`."""

import argparse
import os
import platform
import signal
from importlib import import_module

from tests.harness import Postgres, Redis

SUITES = ["dispatch", "scale", "interfaces", "dependencies", "capacity", "pages", "search", "files"]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of: {', '.join(SUITES)} (default: all)")
    parser.add_argument("--quick", action="store_true", help="use small sizes, as a smoke test")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"there is no suite {min(unknown)!r}; choose from {', '.join(SUITES)}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    for name in arguments.suites or SUITES:
        print(f"\n## {name}\n\n| Benchmark | Figure | Target |\n|---|---|---|", flush=True)
        with Postgres(fsync=True) as postgres, Redis() as redis:
            for figure in import_module(f"benchmarks.{name}").run_suite(postgres, redis, arguments.quick):
                digits = 0 if figure.value >= 100 else 1 if figure.value >= 10 else 2
                print(f"| {figure.label} | {figure.value:,.{digits}f} {figure.unit} | {figure.target} |", flush=True)


if __name__ == "__main__":
    main()
