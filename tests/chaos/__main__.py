import random
import signal
import sys

import click

from tests.chaos.runner import run_chaos


@click.command()
@click.option("--seconds", type=float, help="Run for this long, instead of until 200 faults and 20,000 units.")
@click.option("--seed", type=int, help="Chooses the faults and their order.")
@click.option("--logs", type=click.File("w"), help="Write the logs of the workers and beats here.")
def main(seconds, seed, logs):
    """Run a sharded ledger while faults are injected into its processes, servers and connections, then audit it."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    minimums = {"min_seconds": seconds} if seconds else {"min_seconds": 0, "min_faults": 200, "min_units": 20_000}
    report = run_chaos(**minimums, seed=random.randrange(1_000_000) if seed is None else seed, log=click.echo)
    if logs:
        logs.write(report.logs)
    click.echo(report)
    sys.exit(bool(report.violations))


main()
