"""Deterministic simulation: the real engine and database on a simulated cluster, with faults chosen by a seed.

python -m tests.simulation --seeds 10000      on SQLite, and every 50th seed on PostgreSQL
python -m tests.simulation --replay 1234      one seed, with its trace

model         random graphs and their expected results, independent of the engine
flow_builder  declares such a graph as a flow
event_loop    simulated time, and cooperative scheduling of the simulated threads
faults        which fault is injected at which point
ports         the engine's database, broker and timers, with fault points
snapshots     rolls the database back, as a failover does
cluster       workers, with their heartbeats and sweepers
invariants    the checks after every commit, in every body, and at the end
case          runs one scenario
versions      random versions of an app, and the runs that they must produce
deployments   runs a week of deployments and rollbacks; each seed has one, besides its scenario
"""
