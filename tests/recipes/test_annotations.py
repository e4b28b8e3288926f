from typing import TYPE_CHECKING

from celeryflow import files, recipes
from tests.values.samples import Side

if TYPE_CHECKING:
    from celeryflow import Context
    from tests.values.samples import Side as CheckedSide

type Sides = list[Side]


def test_recipe_function_resolves_aliases_and_type_checking_names(flow, simulation):
    received = []
    flow.node(lambda: ["sell"], name="sides")

    @recipes.export_parts(flow, recipes.OutFile("out.txt", files.Template("DE", body=["name"])), over=["buy"])
    def export(source: CheckedSide, sides: Sides, ctx: Context):
        received.append((source, sides))
        return []

    with simulation:
        assert flow.start().wait().error is None
    assert received == [(Side.BUY, [Side.SELL])]
