import math
from datetime import time
from decimal import Decimal
from typing import Any

import pytest
from pydantic import (
    AliasChoices,
    AliasPath,
    BaseModel,
    Field,
    RootModel,
    Secret,
    SecretStr,
)

from celeryflow.values import (
    Codec,
    DeclaredType,
    mask_passwords,
    to_display_data,
)
from tests.values.samples import (
    Approved,
    Login,
    round_trip,
)


def test_display_data_is_json_with_masked_secrets():
    value = {
        "token": SecretStr("hunter2"),
        "urls": {"sftp://bank:hunter2@host/in"},
        1: [Decimal("1.10"), time(1, 2), math.inf, True],
        "1": None,
    }

    assert to_display_data(round_trip(value)) == {
        "token": "***",
        "urls": ["sftp://bank:***@host/in"],
        "1": ["1.10", "01:02:00", "inf", True],
        "1 (4)": None,
    }


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("redis://:pw@host:6379/0 is down", "redis://:***@host:6379/0 is down"),
        ("postgresql+psycopg://me@corp:p@s/s:@db/bank", "postgresql+psycopg://me@corp:***@db/bank"),
        ("amqp://a:one@h1;amqp://b:two@h2", "amqp://a:***@h1;amqp://b:***@h2"),
        ("postgresql://db/bank?password=pw&user=me", "postgresql://db/bank?password=***&user=me"),
        ("host=db password='p w' user=me", "host=db password=*** user=me"),
        ("http://host:8080/to/me@example.com", "http://host:8080/to/me@example.com"),
        ("sftp://me@host/in", "sftp://me@host/in"),
    ],
)
def test_mask_passwords_changes_only_passwords(text, masked):
    assert mask_passwords(text) == masked


class Aliased(BaseModel):
    token: SecretStr = Field(validation_alias=AliasChoices("apiToken", AliasPath("auth", 0)))


@pytest.mark.parametrize(
    ("annotation", "value", "expected"),
    [
        (SecretStr | None, 1234, "***"),
        (Secret[int], 1234, "***"),
        (Any, Login("ann"), {"user": "ann", "token": "***"}),
        (Approved | Login, {"user": "ann", "token": "hunter2"}, {"user": "ann", "token": "***"}),
        (Aliased, {"apiToken": "hunter2", "auth": ["hunter2"]}, {"apiToken": "***", "auth": ["***"]}),
        (RootModel[list[SecretStr]], ["hunter2"], ["***"]),
        (dict[SecretStr, int], {"hunter2": 1}, {"***": 1}),
    ],
)
def test_declared_secret_is_masked_without_annotation_at_display(annotation, value, expected):
    text = Codec(DeclaredType(annotation)).encode(value, "The value", 1000)

    assert Codec().decode_masked(text) == expected
