"""Finds the few places in a note's files that the note is about, from its own words."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from rlm_core.memory.anchors import ANCHOR_LINES, FILE_ANCHORS, TOPIC_CHARS, Anchor
from rlm_core.scanner.anchors.outline import Block, Outline, Statement, digest
from rlm_core.search.words import query_terms, text_terms

P = {
    "title": 2.2,
    "ident": 1.5,
    "comment": 0.6,
    "name": 1.0,
    "exact": 2.0,
    "length": 0.15,
    "ratio": 0.7,
    "places": 3,
    "floor": 0.5,
    "cross": 0.4,
    "keyfrac": 0.5,
    "small": 12,
    "near": 1,
    "add": 1.5,
    "addfrac": 0.6,
    "overlap": 0.5,
    "pathw": 0.5,
    "prose": 0.5,
    "kept": 0,
    "elsewhere": 99,
}
_CONTEXT = 2
_IDENTIFIER = re.compile(r"\w*(?:[a-z][A-Z]|\w_\w|[A-Z]{2})\w*|\w+(?=\()|(?<=`)\w+|(?<=\w\.)[A-Za-z]\w+")
_NUMBER = re.compile(r"\d+(?:\.\d+)*")


class Topic:
    """What a note talks about."""

    def __init__(self, title: str, summary: str, content: str = "") -> None:
        self._texts = title, summary, content
        whole = f"{title}\n{summary[:TOPIC_CHARS]}\n{content[:TOPIC_CHARS]}"
        self._identifiers = set(_IDENTIFIER.findall(whole))
        self._words = set(re.findall(r"\w+", whole))
        self._numbers = [number.split(".") for number in _NUMBER.findall(whole)]
        self._weights = dict.fromkeys(query_terms(whole), 1.0)
        for terms, factor in (
            (query_terms(title), P["title"]),
            (text_terms(" ".join(self._identifiers)), P["ident"]),
        ):
            self._weights |= {term: self._weights[term] * factor for term in terms if term in self._weights}

    def naming(self, names: Iterable[str]) -> "Topic":
        return Topic(" ".join(f"`{name}`" for name in names), " ".join(self._texts[:2]), self._texts[2])

    def weight(self, terms: Iterable[str], outline: Outline) -> float:
        shared = sorted(self._weights.keys() & terms)
        return sum(self._weights[term] * outline.rarity(term) ** 2 for term in shared)

    def names(self, symbol: str) -> bool:
        name = symbol.rpartition(".")[2]
        return name in self._identifiers or ("." in symbol and set(symbol.split(".")) <= self._words)

    def hash_of(self, statement: Statement) -> str:
        """A version counts as far as the note spells it: "React 17" outlives 17.0.3, but not 18."""
        spelt = (len(n) for n in self._numbers for version in statement.versions if version[: len(n)] == n)
        return statement.hashes[min(max(spelt, default=0), len(statement.hashes) - 1)]


class _Candidate(NamedTuple):
    score: float
    outline: Outline
    block: Block


def find_anchors(topic: Topic, outline: Outline, symbols: Collection[str] = ()) -> list[Anchor]:
    """The named symbols, or else the best matches. If the note's words point nowhere, the whole file."""
    if named := _named(topic, outline, symbols):
        return named
    topic = topic.naming(symbols) if symbols else topic
    ranked = _ranked(topic, outline)[: P["places"]]
    chosen = [each.block for each in ranked if each.score >= P["ratio"] * ranked[0].score]
    return [_anchor(topic, outline, block) for block in chosen] or [
        Anchor(line=0, lines="", digest=digest(outline.statements))
    ]


def _named(topic: Topic, outline: Outline, names: Collection[str]) -> list[Anchor]:
    spans = [(symbol, outline.within(symbol)) for name in names for symbol in outline.named(name)]
    return [
        Anchor(
            symbol=symbol.name, line=symbol.line, lines=_joined(topic, statements), digest=digest(statements)
        )
        for symbol, statements in spans[:FILE_ANCHORS]
    ]


def _ranked(topic: Topic, outline: Outline) -> list[_Candidate]:
    scored = (_Candidate(_score(topic, outline, block), outline, block) for block in outline.blocks)
    return sorted((each for each in scored if each.score >= P["floor"]), key=lambda each: -each.score)


def _score(topic: Topic, outline: Outline, block: Block) -> float:
    code = frozenset().union(*(statement.terms for statement in block.statements))
    comments = frozenset().union(*(statement.comment_terms for statement in block.statements))
    score = topic.weight(code, outline) + P["comment"] * topic.weight(comments - code, outline)
    score /= (1 + len(code | comments) / 40) ** P["length"]
    if block.symbol and block.is_function:
        score += P["name"] * topic.weight(text_terms(block.symbol.rpartition(".")[2]), outline)
        score += P["exact"] * topic.names(block.symbol)
    return score


def _anchor(topic: Topic, outline: Outline, block: Block) -> Anchor:
    statements = block.statements
    weights = [
        topic.weight(each.terms, outline)
        + P["prose"]
        * topic.weight(each.comment_terms - each.terms, outline)
        * (not block.is_function or place > 0)
        for place, each in enumerate(statements)
    ]
    # A function's first line always has its name, which says nothing of where in it to look.
    top = max(weights[block.is_function :], default=0)
    keys = [place for place, weight in enumerate(weights) if weight >= P["keyfrac"] * top]
    is_small = block.is_function and len(statements) <= P["small"]
    return Anchor(
        symbol=block.symbol,
        line=statements[0].line,
        lines=_joined(topic, statements),
        keys=[] if is_small else keys,
        digest=digest(statements) if is_small else None,
    )


def _joined(topic: Topic, statements: list[Statement]) -> str:
    return "".join(map(topic.hash_of, statements[:ANCHOR_LINES]))
