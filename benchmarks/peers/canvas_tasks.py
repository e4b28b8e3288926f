"""The canvas peer's Celery app, built once in the benchmark's process and once in its worker."""

from celery import Celery, Task, chord

# The fastest that were found. Turning off result expiry or chord ordering, or using task protocol 1, gains nothing.
SETTINGS = {
    "worker_prefetch_multiplier": 0,  # no limit
    # No record of unacknowledged messages, and one Redis list a queue instead of four.
    "broker_transport_options": {"ack_emulation": False, "priority_steps": [0]},
}


def build_app(redis_url: str) -> Celery:
    app = Celery("canvas", backend=redis_url, set_as_current=False)
    # Unlike broker_url, these two are not overridden by a CELERY_BROKER_URL that another peer has set.
    app.conf.update(SETTINGS, broker_read_url=redis_url, broker_write_url=redis_url, task_default_queue="canvas")

    @app.task(name="inner", shared=False, ignore_result=True)
    def inner(number: int) -> int:
        return number + 1

    @app.task(name="last", shared=False)
    def last(number: int) -> int:
        return number + 1

    @app.task(name="top", shared=False, ignore_result=True)
    def top(number: int, result_id: str) -> None:
        # Sending the chord directly is much faster than `self.replace`, whose fixed cost dominates a small chord.
        sides = [inner.s(number + 1), inner.s(number + 1)]
        chord(sides, bottom.s().set(task_id=result_id), app=app).delay()

    @app.task(name="replacing_top", shared=False, bind=True)
    def replacing_top(self: Task, number: int) -> object:
        return self.replace(chord([inner.s(number + 1), inner.s(number + 1)], bottom.s(), app=app))

    @app.task(name="bottom", shared=False)
    def bottom(sides: list[int]) -> int:
        return sum(sides) + 1

    @app.task(name="split", shared=False, bind=True)
    def split(self: Task, count: int) -> object:
        return self.replace(chord((inner.s(item) for item in range(count)), merge.s(), app=app))

    @app.task(name="merge", shared=False)
    def merge(results: list[int]) -> int:
        return sum(results)

    return app
