"""Celery and Redis, behind the engine's ports."""
