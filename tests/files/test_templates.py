import pickle

import pytest

from celeryflow.files import Column, Template, TemplateError


def test_rdf_file_template_loads_unchanged(save_file):
    template = Template.load(
        save_file(
            '\ufeff{"protocol": "de", "totalCountKey": "x", "isAppendLinebreakAtLast": "false", "columnSplit": ",]",'
            ' "body": ["a|Date", "b|B| REQUIRED |bigDecimal|[16,2]|default:0", "c||Date:HH:mm|required:false",],}'
        )
    )
    assert (template.protocol, template.final_line_break, template.separator) == ("DE", False, ",]")
    assert template.body == (
        Column("a", "String", label="Date"),
        Column("b", "BigDecimal", label="B", width=16, scale=2, required=True, default="0"),
        Column("c", "Date", pattern="HH:mm"),
    )


def test_template_is_picklable(ledger_template):
    assert pickle.loads(pickle.dumps(ledger_template)).compute_fingerprint() == ledger_template.compute_fingerprint()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"protocol": "IB"}, "no protocol 'IB'"),
        ({"protocol": None}, "names no protocol"),
        ({"body": []}, "either 'body' or 'multiBodys'"),
        ({"body": "a"}, "must be a list"),
        ({"body": ["a||format:x"]}, "not an attribute"),
        ({"body": ["a||Date"]}, "needs a pattern"),
        ({"body": ["a||Date:hh:mm"]}, "Build a date pattern"),
        ({"body": ["a||Long|default:x"]}, "not a number"),
        ({"protocol": "FUND"}, "needs a width"),
        ({"fileEncoding": "base64"}, "not a Python text codec"),
        *[
            ({"body": [f"a|{label}"]}, r"label position.*'a\|\|")
            for label in ("BigDecimal", "long", "Date:yyyy", "[6,2]")
        ],
        ({"body": ["a||overpunch"]}, "need a numeric type"),
        ({"body": ["a||Date:HH:mmXXX"]}, "needs both a date and an hour"),
        ({"decimalSeparator": ",", "groupingSeparator": ","}, "two different characters"),
        ({"decimalSeparator": ",", "columnSplit": ","}, "also the separator"),
        ({"protocol": "DE", "hasHeader": False}, "applies to CSV"),
        ({"blockingFactor": 10}, "needs the FIXED protocol"),
        ({"statisticColumnPairs": ["n|a=x", "n|b=1"]}, "defined twice"),
        ({"lineBreak": "|"}, "line break must be"),
        ({"columnSplit": ""}, "cannot be empty"),
        ({"endWithSplit": "foot"}, "not a section"),
        ({"rowCodecMode": "kv"}, "not supported"),
        ({"summaryColumnPairs": ["n|a"]}, "numeric type"),
        ({"summaryColumnPairs": ["n|c"]}, "not a body column"),
        ({"summaryColumnPairs": ["m|b"]}, "column of the head or of the tail"),
        ({"statisticColumnPairs": ["n|b=x"]}, "can never hold"),
        ({"statisticColumnPairs": ["n|callback:com.example.Rule"]}, "Callbacks"),
    ],
)
def test_invalid_template_is_rejected_on_load(settings, message):
    with pytest.raises(TemplateError, match=message):
        Template.load({"protocol": "SP", "head": ["n||Long"], "body": ["a", "b||Long"]} | settings)


@pytest.mark.parametrize(
    "content", ['{"protocol": ', "[]", '{"protocol": "SP", "protocol": "DE"}', "[" * 10**5], ids=range(4)
)
def test_invalid_json_error_names_file(content, save_file):
    with pytest.raises(TemplateError, match=r"broken\.json: "):
        Template.load(save_file(content, "broken.json"))
