"""Every documented name of 0.1.0 still exists. Additions pass.

To remove a name on purpose, delete its lines from data/names.json and add the upgrade step to CHANGELOG.md.
"""

import pytest

from tests.compatibility.names import list_served_names, list_signature, list_static_names
from tests.compatibility.storage import deploy_upgraded, read_json

RELEASED_NAMES = read_json("names")


def find_missing_names(current_names):
    missing_names = {
        category: sorted(set(RELEASED_NAMES[category]) - facts) for category, facts in current_names.items()
    }
    return [f"{category}: {fact}" for category, facts in missing_names.items() for fact in facts]


def test_python_api_commands_and_settings_remain():
    assert find_missing_names(list_static_names()) == []


def test_routes_json_fields_metrics_tasks_and_queues_remain(postgres):
    with deploy_upgraded("postgresql", postgres) as deployment:
        assert find_missing_names(list_served_names(deployment)) == []


@pytest.mark.parametrize(
    ("changed_function", "is_compatible"),
    [
        pytest.param(lambda key, limit=5, offset=0, *, by=None: None, True, id="optional parameters appended"),
        pytest.param(lambda key=None, limit=5: None, True, id="made optional"),
        pytest.param(lambda key, count=5: None, False, id="renamed"),
        pytest.param(lambda key, offset=0, limit=5: None, False, id="reordered"),
        pytest.param(lambda key, *, limit=5: None, False, id="made keyword-only"),
        pytest.param(lambda key, limit=6: None, False, id="default changed"),
        pytest.param(lambda key, limit=5, *, by: None, False, id="required parameter added"),
    ],
)
def test_signature_check_rejects_only_breaking_changes(changed_function, is_compatible):
    released_facts = set(list_signature(lambda key, limit=5: None, "function"))
    assert (released_facts <= set(list_signature(changed_function, "function"))) == is_compatible
