"""Finds an anchor's place again, and says whether it has changed in a way that concerns the note."""

from collections.abc import Iterable
from difflib import SequenceMatcher
from typing import NamedTuple

from rlm_core.memory.anchors import Anchor, Change, split_hashes
from rlm_core.scanner.anchors.outline import Outline, Statement, digest
from rlm_core.scanner.anchors.places import P, Topic


class Found(NamedTuple):
    # With its present symbol and line.
    anchor: Anchor
    change: Change | None
    # The share of its statements that are still there.
    likeness: float


def locate(anchor: Anchor, topic: Topic, outline: Outline) -> Found | None:
    """None if the file no longer has the place."""
    if not anchor.line:
        return Found(anchor, None if anchor.digest == digest(outline.statements) else Change(), 1)
    old = split_hashes(anchor.lines)
    own = set(old)
    symbols = [
        (symbol.name, outline.within(symbol)) for symbol in outline.symbols if symbol.name == anchor.symbol
    ]
    spans = [(block.symbol, block.statements) for block in outline.blocks]

    def fit(span):
        name, statements = span
        now = {_hash(each, own) for each in statements}
        return (
            len(own & now) / len(own),
            name == anchor.symbol,
            -len(now - own),
            -abs(statements[0].line - anchor.line),
        )

    named = [
        span
        for span in (
            symbols
            if anchor.digest
            else [
                (b.symbol, b.statements)
                for b in outline.blocks
                if b.is_function and b.symbol == anchor.symbol
            ]
        )
        if span[1]
    ]
    if named:
        name, statements = max(named, key=fit)
    else:
        if not spans:
            return None
        name, statements = max(spans, key=fit)
        if not anchor.digest:
            statements = _widened(outline, statements, old)
        if fit((name, statements))[0] < P["overlap"]:
            return None
    new = [_hash(each, own) for each in statements]
    line = _changed_line(anchor, topic, outline, statements, old, new)
    now = anchor.model_copy(update={"symbol": name, "line": statements[0].line})
    symbol = outline.symbol_at(line) if line else None
    return Found(
        now,
        Change(symbol=symbol.name if symbol else None, line=line) if line else None,
        len(own & set(new)) / len(own),
    )


def first_change(anchors: Iterable[Anchor], topic: Topic, outline: Outline | None) -> Change | None:
    for anchor in anchors:
        if not (found := outline and locate(anchor, topic, outline)):
            return removal(anchor)
        if found.change:
            return found.change
    return None


def removal(anchor: Anchor) -> Change:
    return Change(symbol=anchor.symbol, line=anchor.line, removed=True) if anchor.line else Change()


def _hash(statement: Statement, wanted: set[str]) -> str:
    return next((each for each in statement.hashes if each in wanted), statement.hashes[0])


def _widened(outline: Outline, statements: list[Statement], old: list[str]) -> list[Statement]:
    """A paragraph's ends shift as lines come and go, so it is looked for a little way around."""
    first = outline.statements.index(statements[0])
    around = outline.statements[max(first - len(old), 0) : first + len(statements) + len(old)]
    own = set(old)
    runs = SequenceMatcher(
        None, old, [_hash(each, own) for each in around], autojunk=False
    ).get_matching_blocks()[:-1]
    if not runs:
        return statements
    start = max(runs[0].b - runs[0].a, 0)
    end = runs[-1].b + len(old) - runs[-1].a
    while end < len(around) and not around[end].starts_paragraph and around[end] in statements:
        end += 1
    return around[start:end]


def _changed_line(anchor, topic, outline, statements, old, new):
    edits = [
        edit
        for edit in SequenceMatcher(None, old, new[:120], autojunk=False).get_opcodes()
        if edit[0] != "equal"
    ]

    def line(place):
        return statements[min(place, len(statements) - 1)].line

    if anchor.digest:
        return (
            None if anchor.digest == digest(statements) and not edits else line(edits[0][3] if edits else 0)
        )
    keys = set(anchor.keys)
    is_function = any(b.statements is statements and b.is_function for b in outline.blocks)
    top = max(topic.weight(each.terms, outline) for each in statements)
    for _, a, b, c, d in edits:
        near = P["near"] if is_function else 0
        if any(k in keys and (is_function or old[k] not in new) for k in range(a, b)) or keys & {
            *range(a - near, a),
            *range(b, b + near),
        }:
            return line(c)
        for each in statements[c:d]:
            if each.hashes[0] not in old and topic.weight(each.terms, outline) >= max(
                P["add"], P["addfrac"] * top
            ):
                return each.line
    return None
