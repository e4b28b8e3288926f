from datetime import date

from django.db import connection, transaction
from django.http import HttpRequest, JsonResponse
from django.urls import path

from billing.flows import nightly, welcome
from billing.models import Tenant


@transaction.atomic
def sign_up(request: HttpRequest) -> JsonResponse:
    tenant = Tenant.objects.create(name=request.POST["name"], joined=date.fromisoformat(request.POST["from"]))
    run = welcome.start(key=tenant.name, connection=connection)
    nightly.start(at=tenant.joined, partition={"tenant": tenant.name}, connection=connection)
    if request.POST.get("card") == "declined":
        transaction.set_rollback(True)
    return JsonResponse({"run": run.key, "new": run.is_new})


urlpatterns = [path("sign-up", sign_up)]
