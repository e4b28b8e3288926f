from collections.abc import Iterable
from decimal import Decimal

from django.db.models import Sum
from saas.celery import flows

from billing.models import Invoice, Tenant, Usage
from celeryflow import Context, Event, Needs, Period


def list_tenants(period: Period) -> Iterable[str]:
    active_tenants = Tenant.objects.filter(joined__lt=period.end.date()).exclude(left__lt=period.date)
    names: Iterable[str] = active_tenants.values_list("name", flat=True)
    return names


nightly = flows.flow(
    "nightly",
    period="day",
    schedule="0 2 * * *",
    covers="previous",
    since="2025-12-01",
    until="2025-12-31",
    partitions={"tenant": list_tenants},
    deadline="4h",
)
monthly = flows.flow(
    "monthly",
    period="month",
    schedule="0 4 1 * *",
    covers="previous",
    since="2025-12-01",
    until="2025-12-31",
    partitions={"tenant": list_tenants},
    needs=[Needs(nightly)],
)
welcome = flows.flow("welcome")


@nightly.node(max_retries=2)
def charge(ctx: Context) -> Decimal:
    usage = Usage.objects.filter(tenant__name=ctx.partition["tenant"], at__gte=ctx.period.start, at__lt=ctx.period.end)
    return usage.aggregate(total=Sum("amount"))["total"] or Decimal(0)


@monthly.node
def charges(ctx: Context) -> list[Decimal]:
    return [run.result(charge) for run in ctx.upstream(nightly)]


@monthly.node(rerun="manual")
def invoice(ctx: Context, charges: list[Decimal]) -> int:
    stored_invoice, _ = Invoice.objects.update_or_create(
        tenant=Tenant.objects.get(name=ctx.partition["tenant"]),
        month=ctx.period.date,
        defaults={"days": len(charges), "total": sum(charges)},
    )
    return int(stored_invoice.pk)


@welcome.node
def greet(ctx: Context) -> None:
    ctx.log.info("Welcome, %s", Tenant.objects.get(name=ctx.key).name)


@flows.on("run_succeeded")
def mark_welcomed(event: Event) -> None:
    Tenant.objects.filter(name=event.key).update(welcomed=True)
