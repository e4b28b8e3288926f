"""Periodic jobs: scheduling, recovery, alerts and retention."""
