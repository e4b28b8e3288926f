import subprocess
import sys

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.sdk.trace.sampling import ParentBased, TraceIdRatioBased

from celeryflow.testing import simulate


def install_tracer(monkeypatch, **options):
    provider, exporter = TracerProvider(shutdown_on_exit=False, **options), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    return provider, exporter


def test_a_run_is_one_trace_with_its_attempts_under_one_root(flows, monkeypatch):
    provider, exporter = install_tracer(monkeypatch)
    job = flows.flow("job")

    @job.node(max_retries=1, retry_delay=0)
    def fetch(ctx):
        if ctx.attempt == 1:
            raise ValueError("no answer")

    @job.node
    def load(fetch):
        provider.get_tracer("mine").start_span("query").end()

    with simulate(flows):
        job.start(key="1").wait()
        failed, fetched, query, loaded, root = spans = exporter.get_finished_spans()
        job.start(key="2").wait()

    assert [span.name for span in spans] == ["job.fetch", "job.fetch", "query", "job.load", "job"]
    assert len({span.context.trace_id for span in spans}) == 1
    assert len({span.context.trace_id for span in exporter.get_finished_spans()}) == 2
    assert {span.parent.span_id for span in (failed, fetched, loaded)} == {root.context.span_id}
    assert (root.parent, query.parent.span_id) == (None, loaded.context.span_id)
    assert (failed.status.description, fetched.status.is_ok) == ("ValueError: no answer", True)
    assert (root.attributes["celeryflow.key"], root.attributes["celeryflow.state"]) == ("1", "succeeded")


def test_a_sampler_keeps_or_drops_whole_runs(flows, monkeypatch):
    _, exporter = install_tracer(monkeypatch, sampler=ParentBased(TraceIdRatioBased(0.5)))
    job = flows.flow("job")
    job.node(lambda: None, name="work")
    with simulate(flows, now="2027-01-10T10:00+00:00") as sim:
        job.start_many({"key": str(n)} for n in range(40))
        sim.drain()
    keys = [span.attributes["celeryflow.key"] for span in exporter.get_finished_spans()]
    assert 5 < len(set(keys)) < 35
    assert {keys.count(key) for key in keys} == {2}


def test_without_a_tracer_neither_opentelemetry_nor_flower_is_imported():
    script = """if True:
        import sys
        from celeryflow import CeleryFlow
        from celeryflow.testing import simulate

        flows = CeleryFlow()
        job = flows.flow("job")
        job.node(lambda: None, name="work")
        with simulate(flows):
            print(job.start().wait().state, {"opentelemetry", "flower", "tornado"} & set(sys.modules))
    """
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "succeeded set()\n"
