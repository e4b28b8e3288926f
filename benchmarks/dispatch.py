"""celeryflow beside its peers on four workloads of no-op nodes.

A machine's speed drifts, so all engines run at once, and their samples are interleaved. Each figure is a median.
"""

from collections import defaultdict
from contextlib import ExitStack
from importlib.util import find_spec
from statistics import median

from benchmarks.figures import Figure
from benchmarks.peers import DIAMOND_NODE_COUNT
from benchmarks.peers.canvas import Canvas, ReplacingCanvas
from benchmarks.peers.celeryflow import CeleryFlowPeer, LocalPeer, LocalWithEventsPeer, UntunedPeer, WithEventsPeer
from tests.harness import Redis

CHAIN_LENGTH = 100
ROUND_COUNT = 7
UNITS_BY_WORKLOAD = {"chain": "ms a hop", "diamonds": "nodes/s", "one diamond": "ms", "shards": "shards/s"}
# Speed relative to canvas.
TARGETS = {
    CeleryFlowPeer: {"chain": 1 / 1.6, "diamonds": 0.85, "one diamond": 1, "shards": 25},
    LocalPeer: {"chain": 3, "diamonds": 2.5, "one diamond": 2},
}


def run_suite(postgres, redis, quick):
    own_peers = [CeleryFlowPeer, LocalPeer, WithEventsPeer, LocalWithEventsPeer, UntunedPeer]
    yield from _make_figures(_measure_workloads([Canvas, ReplacingCanvas, *own_peers], postgres, is_small=quick))
    if find_spec("dbos"):
        from benchmarks.peers.dbos import DbosQueued, DbosSteps

        # Measured separately, because DBOS polls from the calling process.
        yield from _make_figures(_measure_workloads([Canvas, DbosSteps], postgres, is_small=quick))
        yield from _make_figures(_measure_workloads([Canvas, DbosQueued], postgres, is_small=True))


def _measure_workloads(peer_classes, postgres, *, is_small):
    """Return the seconds for a hop, a node, a diamond and a shard, by workload and peer class."""
    time_diamonds, time_shards, round_count = (50, 1_000, 1) if is_small else (500, 10_000, ROUND_COUNT)
    samples = {name: defaultdict(list) for name in UNITS_BY_WORKLOAD}
    with ExitStack() as stack:
        peers = {
            peer_class: stack.enter_context(peer_class(postgres, stack.enter_context(Redis())))
            for peer_class in peer_classes
        }
        for _ in range(round_count):
            for peer_class, peer in peers.items():
                samples["diamonds"][peer_class].append(
                    peer.time_diamonds(time_diamonds) / (time_diamonds * DIAMOND_NODE_COUNT)
                )
            for peer_class, peer in [*peers.items()] * 3:
                samples["one diamond"][peer_class] += [peer.time_one_diamond() for _ in range(10)]
                if peer_class is not ReplacingCanvas:
                    samples["chain"][peer_class].append(peer.time_chain(CHAIN_LENGTH) / CHAIN_LENGTH)
        for _ in range(min(round_count, 3)):
            for peer_class, peer in peers.items():
                if peer_class is not ReplacingCanvas:
                    samples["shards"][peer_class].append(peer.time_shards(time_shards) / time_shards)
    return {
        name: {peer_class: median(each) for peer_class, each in by_peer.items()} for name, by_peer in samples.items()
    }


def _make_figures(seconds):
    for name, unit in UNITS_BY_WORKLOAD.items():
        baselines = {"canvas": seconds[name][Canvas], "canvas with self.replace": seconds[name].get(ReplacingCanvas)}
        for peer_class, elapsed in seconds[name].items():
            ratios = ", ".join(
                f"{baseline / elapsed:.2f}x {baseline_name}"
                for baseline_name, baseline in baselines.items()
                if baseline
            )
            target = TARGETS.get(peer_class, {}).get(name)
            yield Figure(
                f"{name}: {peer_class.name}",
                1 / elapsed if unit.endswith("/s") else elapsed * 1000,
                unit if issubclass(peer_class, Canvas) else f"{unit} ({ratios})",
                f"{target:.3g}x" if target else "",
            )
