import os

from celery import Celery

from celeryflow import CeleryFlow

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "saas.settings")

app = Celery("saas")
app.config_from_object("django.conf:settings", namespace="CELERY")
app.autodiscover_tasks()

flows = CeleryFlow(app, tick="0.5s")
