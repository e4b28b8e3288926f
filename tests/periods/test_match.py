import json

import pytest

from celeryflow.errors import DefinitionError
from celeryflow.periods import Match


def test_same_name_matches_by_value_and_other_dimensions_are_unconstrained():
    assert Match.parse(None).get_required_values({"fund": 7, "desk": "x"}, ["fund", "region"]) == {"fund": ["7"]}


@pytest.mark.parametrize(
    ("fund", "products"), [("A", ["P1", "P2"]), ("B", ["P3"]), ("C", ["P3", "P4"]), ("no group", ["no group"])]
)
def test_groups_map_values_and_unmapped_values_match_themselves(fund, products):
    match = Match.parse("fund:product(A|P1,P2) (B, C | P3)(C|P4); region:area;")

    required_values = match.get_required_values(
        {"fund": fund, "region": "EU", "desk": "x"}, ["product", "area", "desk", "currency"]
    )

    assert required_values == {"product": products, "area": ["EU"], "desk": ["x"]}


def test_mapped_dimension_does_not_match_by_name():
    assert Match.parse("fund:product").get_required_values({"fund": "A"}, ["fund", "product"]) == {"product": ["A"]}


@pytest.mark.parametrize(
    ("mapping", "text"),
    [
        ({}, " "),
        ({"fund": "product"}, "fund:product"),
        ({"fund": ("product", {"A": ["P1", "P2"]})}, "fund:product(A|P1,P2);"),
        ({"fund": {"product": {"A": ["P1", "P2"]}}}, "fund:product(A|P1,P2)"),
        ({"fund": {"A": ["P1"]}}, "fund(A|P1)"),
        ({"fund": {1: 2, ("A", "B"): "P1"}}, "fund(A,B|P1)(1|2)"),
    ],
)
def test_dict_string_and_json_forms_are_equal(mapping, text):
    match = Match.parse(mapping)

    assert match == Match.parse(text) == Match.from_dict(json.loads(json.dumps(match.to_dict())))


@pytest.mark.parametrize(
    ("match", "message"),
    [
        (":product", "name at position 1"),
        ("fund:", "name at position 6"),
        ("fund:product(A)", r"',' or '\|' at position 15"),
        ("fund:product(A|)", "a value at position 16"),
        ("fund:product(A|P1", r"',' or '\)' at position 18"),
        ("fund:product(A|P1)x", "';' at position 19"),
        ("fund:product;desk:product", "twice"),
        ({"fund": ["P1", "P2"]}, "cannot map"),
        ({"fund": {"A": []}}, "needs a partition value"),
        ({"fund": {"product": {"A": "P1"}, "B": "P2"}}, "needs a partition value"),
        (5, "must be a dict"),
    ],
)
def test_invalid_match_error_names_position(match, message):
    with pytest.raises(DefinitionError, match=message):
        Match.parse(match)


def test_unknown_dimension_is_rejected():
    match = Match.parse("fund:product")

    with pytest.raises(DefinitionError, match=r"'fund'.*this flow.*desk"):
        match.check(["desk"], ["product"])
    with pytest.raises(DefinitionError, match=r"'product'.*upstream flow.*has no partitions"):
        match.check(["fund"], [])
