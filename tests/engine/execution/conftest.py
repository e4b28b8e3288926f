from tests.fixtures import flows  # noqa: F401 - overrides the fixture of tests/engine/conftest.py
