"""Classes and helpers that the tests of values share."""

from dataclasses import dataclass, field
from decimal import Decimal
from enum import Enum, Flag, IntEnum, StrEnum
from typing import Any, Literal, NamedTuple, Protocol, TypedDict
from zoneinfo import ZoneInfo

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    HttpUrl,
    SecretStr,
)

from celeryflow.values import DeclaredType, decode, encode

NEW_YORK = ZoneInfo("America/New_York")


def encode_result(value, max_size=2**20):
    return encode(value, "The result of node 'totals'", max_size)


def round_trip(value, annotation=Any):
    return decode(encode_result(value), DeclaredType(annotation))


def create_nested_list(depth):
    value = []
    for _ in range(depth - 1):
        value = [value]
    return value


class Side(Enum):
    BUY = "buy"
    SELL = "sell"


class Level(IntEnum):
    LOW = 1


class Corner(Enum):
    ORIGIN = (0, 0)


class Access(Flag):
    READ = 1
    WRITE = 2


class Pair(NamedTuple):
    side: Side
    size: int = 1


@dataclass(frozen=True)
class Trade:
    side: Side
    price: Decimal
    legs: tuple[Pair, ...] = ()
    parent: Trade | None = None


@dataclass
class Box[T]:
    content: T
    opened: int = field(default=0, init=False)


@dataclass
class Cat:
    kind: Literal["cat"]


@dataclass
class Dog:
    kind: Literal["dog"]


class Priced(Protocol):
    price: Decimal


class Book(TypedDict):
    best: Trade


class Account(BaseModel):
    account_id: int = Field(alias="accountId")
    token: SecretStr | None = None
    home: HttpUrl | None = None


class Article(BaseModel):
    model_config = ConfigDict(strict=True, extra="allow")
    name: str = Field(alias="title")
    title: str = Field(alias="heading")
    size: tuple[int, Side] = (1, Side.BUY)


class Savings(Account):
    rate: Decimal


class Anything(BaseModel):
    content: Any


TRADE = Trade(Side.BUY, Decimal("1.10"), (Pair(Side.SELL, 2),), Trade(Side.SELL, Decimal(2)))


@dataclass
class Approved:
    amount: int


@dataclass
class Refused:
    amount: int


@dataclass
class PartlyApproved(Approved):
    pass


class Color(StrEnum):
    RED = "red"


class Label(str):
    pass


@dataclass
class Login:
    user: str
    token: SecretStr = "hunter2"
