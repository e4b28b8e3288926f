"""The protocols that a template can name."""

from celeryflow.files.errors import TemplateError
from celeryflow.files.protocols.base import Protocol
from celeryflow.files.protocols.delimited import CmProtocol, DeProtocol, SpProtocol
from celeryflow.files.protocols.fixed import FixedProtocol
from celeryflow.files.protocols.fund import FundIndexProtocol, FundProtocol
from celeryflow.files.protocols.quoted import CsvProtocol

__all__ = ["Protocol", "get_protocol_class", "register_protocol"]

_RESERVED_PROTOCOLS: frozendict[str, type[Protocol]] = frozendict(
    DE=DeProtocol, SP=SpProtocol, CM=CmProtocol, FUND=FundProtocol, FUND_INDEX=FundIndexProtocol, CSV=CsvProtocol
)
# FIXED is a likely name for a user's own protocol, so it can be overridden.
_protocols: dict[str, type[Protocol]] = {**_RESERVED_PROTOCOLS, "FIXED": FixedProtocol}


def register_protocol(name: str, protocol: type[Protocol]) -> None:
    """Let templates name a custom protocol. Call it in a module that every worker imports."""
    if name.upper() in _RESERVED_PROTOCOLS:
        raise TemplateError(f"{name!r} is a built-in protocol. Choose another name.")
    _protocols[name.upper()] = protocol


def get_protocol_class(name: str) -> type[Protocol]:
    try:
        return _protocols[name.upper()]
    except KeyError:
        names = ", ".join(_protocols)
        raise TemplateError(f"There is no protocol {name!r}. Use one of {names}, or register your own.") from None
