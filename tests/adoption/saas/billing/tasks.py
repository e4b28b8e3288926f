from celery import shared_task

from billing.models import Tenant


@shared_task
def count_tenants() -> int:
    return Tenant.objects.count()
