"""Tables, migrations and named queries: the only SQL, written once for PostgreSQL and SQLite."""
