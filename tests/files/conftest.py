from tests.files.fixtures import *  # noqa: F403
