from datetime import datetime
from pathlib import Path

from celery import Celery

from celeryflow import CeleryFlow, Context, Needs

app = Celery("rollup")
flows = CeleryFlow(app)

ZONE = "America/New_York"
hourly = flows.flow("hourly", period="hour", timezone=ZONE, schedule="5 * * * *", covers="previous")
daily = flows.flow("daily", period="day", timezone=ZONE, schedule=True, covers="previous", needs=[Needs(hourly)])
monthly = flows.flow("monthly", period="month", timezone=ZONE, schedule=True, covers="previous", needs=Needs(daily))


def read_meter(start: datetime) -> int:
    timestamp = int(start.timestamp())
    restated_path = Path(f"restated-{timestamp}")
    return int(restated_path.read_text()) if restated_path.exists() else timestamp // 3600 % 1009


@hourly.node
def metered(ctx: Context) -> int:
    return read_meter(ctx.period.start)


@daily.node
def day_total(ctx: Context) -> int:
    return sum(run.result(metered) for run in ctx.upstream(hourly))


@monthly.node
def month_total(ctx: Context) -> int:
    return sum(run.result(day_total) for run in ctx.upstream(daily))
