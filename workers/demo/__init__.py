"""A day of the back office, run in one process with no servers: `python -m workers.demo`."""
