from tests.engine.conftest import database, declare_flow, executions, flows, start_simulation  # noqa: F401 - fixtures
