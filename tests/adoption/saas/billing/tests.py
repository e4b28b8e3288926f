from django.test import TestCase
from saas.celery import flows

from celeryflow.testing import simulate


class SignUpTest(TestCase):
    def test_only_committed_sign_up_starts_run(self) -> None:
        with simulate(flows, now="2026-01-01") as sim:
            self.client.post("/sign-up", {"name": "paid", "from": "2025-12-30"})
            self.client.post("/sign-up", {"name": "unpaid", "from": "2025-12-30", "card": "declined"})
            sim.drain()
            assert [(run.key, run.state) for run in flows["welcome"].runs()] == [("paid", "succeeded")]
