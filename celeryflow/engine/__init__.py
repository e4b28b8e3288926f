"""A module a use case, each owning its transactions. Celery, Redis and the clock are behind ports."""
