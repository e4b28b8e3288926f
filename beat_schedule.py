"""The back office's beat: `celery -A beat_schedule beat`.

Each flow states its own schedule in workers/flows/, and celeryflow adds one entry to beat for all of them.
`celeryflow -A workers list` shows them. Plain Celery entries go here as usual.
"""

from workers.celery import app

app.conf.beat_schedule = {
    "deliver partner files": {"task": "partner.deliver", "schedule": 10, "options": {"expires": 10}},
}
