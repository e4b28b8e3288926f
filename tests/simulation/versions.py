"""Random versions of one app, and a reference model of the runs that they must produce."""

from copy import replace
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from celeryflow import CeleryFlow, Needs

DAYS = [date(2027, 1, 18) + timedelta(days=index) for index in range(7)]  # the week after the event loop's start time
WEEK_KEY = "2027W03"

# The bodies of the last node, by the inputs that each requires and accepts. Each returns the inputs that it received.
_BODIES = {
    "gross": lambda report: lambda ctx, gross: report(ctx, gross=gross),
    "gross, fee": lambda report: lambda ctx, gross, fee: report(ctx, gross=gross, fee=fee),
    "gross, optional fee": lambda report: lambda ctx, gross, fee=None: report(ctx, gross=gross, fee=fee),
}


@dataclass(frozen=True)
class Version:
    number: int
    hour: int
    weekdays: tuple[int, ...]  # as in cron, where Sunday is 0
    covers: str
    holidays: frozenset[date] | None
    shops: tuple[str, ...]
    has_dynamic_shops: bool
    last_node: str
    signature: str
    has_condition: bool

    @property
    def declared_inputs(self):
        return {"gross", "fee"} if "fee" in self.signature else {"gross"}

    def get_due_time(self, day):
        """Return when `day` is due, or would be if it existed."""
        firing_day = day + timedelta(days=self.covers == "previous")
        return datetime(firing_day.year, firing_day.month, firing_day.day, self.hour, tzinfo=UTC).timestamp()

    def includes_day(self, day):
        firing_day = day + timedelta(days=self.covers == "previous")
        return firing_day.isoweekday() % 7 in self.weekdays and day not in (self.holidays or ())

    def build_app(self, *, is_sequential, weekly_covers, sleep_hours, report_inputs):
        flows = CeleryFlow()
        daily = flows.flow(
            "daily",
            period="day",
            schedule=f"0 {self.hour} * * {','.join(map(str, self.weekdays))}",
            covers=self.covers,
            since=DAYS[0],
            until=DAYS[-1],
            calendar=None if self.holidays is None else lambda day: day not in self.holidays,
            partitions={"shop": (lambda period: self.shops) if self.has_dynamic_shops else self.shops},
            sequential=is_sequential,
            retry_delay=self.number,  # gives each version its own digest
        )

        @daily.node
        def gross(ctx):
            if sleep_hours:
                ctx.sleep(f"{sleep_hours}h")
            return {"previous": is_sequential and ctx.previous and ctx.previous.key}

        if "fee" in self.signature:
            daily.node(lambda: 7, name="fee")
        after = [gross.when(bool)] if self.has_condition else []
        daily.node(_BODIES[self.signature](report_inputs), name=self.last_node, after=after, join="all")
        weekly = flows.flow(
            "weekly",
            period="week",
            schedule=True,
            covers=weekly_covers,
            since=DAYS[0],
            until=DAYS[-1],
            needs=[Needs(daily, optional=True)],
        )
        weekly.node(lambda ctx: [run.key for run in ctx.upstream(daily)], name="used")
        return flows


def generate_version(random, number, previous=None):
    """Return a first version, or `previous` with a few options changed."""
    options = {
        "hour": random.choice([0, 6, 18]),
        "weekdays": random.choice([tuple(range(7)), tuple(range(7)), (1, 2, 3, 4, 5), (0, 2, 4)]),
        "covers": random.choice(["current", "previous"]),
        "holidays": random.choice([None, frozenset(random.sample(DAYS, 2))]),
        "shops": random.choice([("a",), ("a",), ("b",), ("a", "b")]),
        "has_dynamic_shops": random.random() < 0.25,
        "last_node": random.choice(["payout", "payout", "transfer"]),
        "signature": random.choice(list(_BODIES)),
        "has_condition": random.random() < 0.3,
    }
    if previous is None:
        return Version(number, **options)
    return replace(previous, number=number, **dict(random.sample(list(options.items()), random.randint(1, 4))))


def predict_shops(activations, day):
    """Return the alternatives for the shops that the scheduler creates for `day`.

    `activations` are the times at which versions became current. The version that is current when the day first
    becomes due decides. A deployment between two versions' due times may go either way, but cannot lose a day that
    both include.
    """
    start = datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp()
    ends = [time for time, _ in activations[1:]] + [float("inf")]
    intervals = [(time, end, version) for (time, version), end in zip(activations, ends, strict=True)]
    time, _, deciding = next(each for each in intervals if each[2].get_due_time(day) < each[1])
    if time <= deciding.get_due_time(day) and deciding.includes_day(day):
        return {frozenset(deciding.shops)}
    candidates = (version for time, end, version in intervals if end > start and time < start + 2 * 86_400)
    return {frozenset(version.shops if version.includes_day(day) else ()) for version in candidates}
