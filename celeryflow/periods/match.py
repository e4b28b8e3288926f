"""The mapping from a run's partition to the upstream partitions that it needs."""

import re
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Self

from celeryflow.errors import DefinitionError

_WORD_PATTERN = re.compile(r"[^:;()|,]*")


class _Clause(NamedTuple):
    own: str
    upstream: str
    values: tuple[tuple[str, tuple[str, ...]], ...]


class Match(NamedTuple):
    """Maps a run's partition to the upstream's. A dimension without a clause matches by name and value."""

    clauses: tuple[_Clause, ...] = ()

    @classmethod
    def parse(cls, match: str | Mapping[str, Any] | None) -> Self:
        if match is None:
            return cls()
        if isinstance(match, str):
            return cls._from_clauses(_MatchParser(match).parse_clauses())
        if isinstance(match, Mapping):
            return cls._from_clauses(_parse_dict_item(own, target) for own, target in match.items())
        raise DefinitionError(
            f'match={reprlib.repr(match)} must be a dict, or a string such as "fund:product(A|P1,P2)".'
        )

    @classmethod
    def _from_clauses(cls, clauses: Iterable[_Clause]) -> Self:
        by_upstream: dict[str, _Clause] = {}
        for clause in clauses:
            if by_upstream.setdefault(clause.upstream, clause) is not clause:
                raise DefinitionError(f"match maps the upstream's {clause.upstream!r} twice. Keep one clause for it.")
        return cls(tuple(by_upstream[name] for name in sorted(by_upstream)))

    def to_dict(self) -> dict[str, Any]:
        return {
            clause.upstream: {
                "own": clause.own,
                "values": {own_value: list(upstream_values) for own_value, upstream_values in clause.values},
            }
            for clause in self.clauses
        }

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        return cls._from_clauses(
            _create_clause(clause["own"], upstream, clause["values"].items()) for upstream, clause in data.items()
        )

    def check(self, own_names: Iterable[str], upstream_names: Iterable[str]) -> None:
        for owner, names, used_names in (
            ("this flow", sorted(own_names), [clause.own for clause in self.clauses]),
            ("the upstream flow", sorted(upstream_names), [clause.upstream for clause in self.clauses]),
        ):
            for name in used_names:
                if name not in names:
                    hint = f"Use one of: {', '.join(names)}." if names else "It has no partitions, so remove match."
                    raise DefinitionError(f"match names {name!r}, which is not a partition of {owner}. {hint}")

    def get_required_values(self, own: Mapping[str, Any], upstream_names: Iterable[str]) -> dict[str, list[str]]:
        """Return the needed values by upstream dimension. A dimension is omitted if all its values are needed."""
        names = list(upstream_names)
        self.check(own, names)
        mapped = {clause.own for clause in self.clauses}
        required_values = {name: [str(own[name])] for name in names if name in own and name not in mapped}
        for clause in self.clauses:
            own_value = str(own[clause.own])
            required_values[clause.upstream] = list(dict(clause.values).get(own_value, (own_value,)))
        return required_values


def _create_clause(own: str, upstream: str, groups: Iterable[tuple[str, Iterable[str]]]) -> _Clause:
    values: dict[str, dict[str, None]] = {}
    for own_value, upstream_values in groups:
        values.setdefault(own_value, {}).update(dict.fromkeys(upstream_values))
    return _Clause(own, upstream, tuple((own_value, tuple(values[own_value])) for own_value in sorted(values)))


def _parse_dict_item(own: object, target: object) -> _Clause:
    upstream: object = own
    values: object = target
    if isinstance(target, str):
        upstream, values = target, {}
    elif isinstance(target, tuple | list) and len(target) == 2:
        upstream, values = target
    elif isinstance(target, Mapping) and len(target) == 1 and isinstance(next(iter(target.values())), Mapping):
        [(upstream, values)] = target.items()
    if not (isinstance(own, str) and isinstance(upstream, str) and isinstance(values, Mapping)):
        raise DefinitionError(
            f"match cannot map {reprlib.repr(own)} to {reprlib.repr(target)}. "
            'Write {"fund": "product"}, {"fund": {"A": ["P1"]}} or {"fund": ("product", {"A": ["P1"]})}.'
        )
    return _create_clause(
        own,
        upstream,
        [
            (own_string, _to_strings(upstream_values))
            for own_value, upstream_values in values.items()
            for own_string in _to_strings(own_value)
        ],
    )


def _to_strings(values: object) -> list[str]:
    elements = list(values) if isinstance(values, list | tuple | set | frozenset) else [values]
    if not elements or any(value is None or isinstance(value, Mapping | list | tuple | set) for value in elements):
        raise DefinitionError(f"match has {reprlib.repr(values)} where it needs a partition value, or a list of them.")
    strings = [str(value) for value in elements]
    return sorted(strings) if isinstance(values, set | frozenset) else strings


class _MatchParser:
    """Parses `own[:upstream](own_value,...|upstream_value,...)...;...`."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._position = 0

    def parse_clauses(self) -> Iterator[_Clause]:
        while not self._is_at_end():
            own = self._parse_word("a partition's name")
            upstream = self._parse_word("the upstream partition's name") if self._consume(":") else own
            groups: list[tuple[str, list[str]]] = []
            while self._consume("("):
                own_values, upstream_values = self._parse_values(terminator="|"), self._parse_values(terminator=")")
                groups += [(value, upstream_values) for value in own_values]
            if not (self._consume(";") or self._is_at_end()):
                raise self._create_syntax_error("'(' or ';'")
            yield _create_clause(own, upstream, groups)

    def _parse_values(self, terminator: str) -> list[str]:
        values = [self._parse_word("a value")]
        while self._consume(","):
            values.append(self._parse_word("a value"))
        if not self._consume(terminator):
            raise self._create_syntax_error(f"',' or {terminator!r}")
        return values

    def _is_at_end(self) -> bool:
        while self._text[self._position : self._position + 1].isspace():
            self._position += 1
        return self._position == len(self._text)

    def _consume(self, delimiter: str) -> bool:
        is_next = not self._is_at_end() and self._text[self._position] == delimiter
        self._position += is_next
        return is_next

    def _parse_word(self, expected: str) -> str:
        word = _WORD_PATTERN.match(self._text, self._position)
        if word is None or not word[0].strip():
            raise self._create_syntax_error(expected)
        self._position = word.end()
        return word[0].strip()

    def _create_syntax_error(self, expected: str) -> DefinitionError:
        consumed = self._text[: self._position][-30:]
        return DefinitionError(
            f"match needs {expected} at position {self._position + 1}{f', after {consumed!r}' if consumed else ''}. "
            'Write it like "fund:product(A|P1,P2)(B|P3);region:area".'
        )
