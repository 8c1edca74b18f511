"""Pairs of notes in which the newer may replace the older. Likeness finds them, and the caller settles them.

A pair is settled when either note stops being active, or any link joins the two. docs/ranking.md says how
the numbers here were chosen.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rlm_core.changelog.transaction import Transaction
from rlm_core.memory import records, search
from rlm_core.memory.index_fields import INDEXER, PAIRED, TEXT, has_status, tagged
from rlm_core.memory.model import Memory, NewerNote, Verdict
from rlm_core.projects.view import ProjectView
from rlm_core.search.words import query_terms

MOST_SIMILAR = 3
# Of the newer notes beside one.
MOST_SHOWN = 2
_NEWER_KEPT = 5
_NEIGHBOURS = 7
# The cosine of two notes that only share a project.
_BACKGROUND = 0.2
_LEAST_COSINE, _SURE_COSINE = 0.4, 0.8
_CROWDING_WEIGHT, _WORDS_WEIGHT, _OTHER_FILES_PENALTY = 0.5, 0.5, 0.06
_THRESHOLD, _THRESHOLD_BY_WORDS = 0.44, 0.2
_COMPARED_CHARS = 600
_UNSEEN_MEMORIES = 20


class Pair(NamedTuple):
    older: Memory
    newer: Memory
    verdict: Verdict | None


def similar_notes(view: ProjectView, note: Memory) -> list[Memory]:
    """The earlier notes and documents that this one may replace or repeat, the likeliest first."""
    if (nearest := search.nearest(view, note, _NEIGHBOURS)) is None:
        alike = records.load_many(view, search.ids_like(view, note, _THRESHOLD_BY_WORDS, _NEIGHBOURS))
        margins = [(other, -_THRESHOLD_BY_WORDS, 1.0) for other in alike if other.kind != "work"]
    else:
        # A note in its project's stock words is near to many others, and about none of them.
        beyond_two = [max(match.relevance, _BACKGROUND) for match in nearest[2:]]
        crowding = _CROWDING_WEIGHT * float(np.mean(beyond_two or [_BACKGROUND]))
        margins = [
            (other, cosine - (0 if cosine >= _SURE_COSINE else crowding) - _THRESHOLD, _WORDS_WEIGHT)
            for other, cosine, _ in nearest
            if cosine >= _LEAST_COSINE
        ]
    scored = [
        (margin + weight * _shared_words(view, note, other) - _penalty(note, other), other)
        for other, margin, weight in margins
        if other.created_at <= note.created_at
    ]
    return [other for score, other in sorted(scored, key=lambda x: -x[0]) if score >= 0][:MOST_SIMILAR]


def _penalty(note: Memory, other: Memory) -> float:
    about_other_files = note.paths and other.paths and set(note.paths).isdisjoint(other.paths)
    return _OTHER_FILES_PENALTY if about_other_files else 0


def _shared_words(view: ProjectView, *notes: Memory) -> float:
    """The cosine of the two notes' sets of words, each word weighted by its rarity."""
    first, second = (set(query_terms(f"{note.title} {note.summary}"[:_COMPARED_CHARS])) for note in notes)
    if len(first & second) < 2:
        return 0
    terms = sorted(first | second)
    with view.index(INDEXER) as index:
        holders = np.bincount(index.postings(TEXT, terms).terms, minlength=len(terms))
        rarity = np.log1p((len(index.row_of) + _UNSEEN_MEMORIES) / holders.clip(min=1))
    shared, *sizes = (rarity[np.isin(terms, list(words))].sum() for words in (first & second, first, second))
    return float(shared / max(np.sqrt(np.prod(sizes)), 1e-9))


def record_pairs(view: ProjectView, author: str, newer: Memory, similar: Sequence[Memory]) -> None:
    def is_new(older: Memory) -> bool:
        return newer.id not in {other.id for other in (*(older.newer or []), *older.links)}

    def plan(tx: Transaction) -> None:
        for older in filter(is_new, records.load_many(tx, (memory.id for memory in similar))):
            records.replace(tx, older, newer=[*older.unsettled, NewerNote(id=newer.id)][-_NEWER_KEPT:])

    if any(map(is_new, similar)):
        view.commit(author, plan)


def record_verdict(tx: Transaction, pair: Pair, verdict: Verdict) -> None:
    for older in records.load_many(tx, [pair.older.id]):
        judged = NewerNote(id=pair.newer.id, verdict=verdict)
        records.replace(
            tx, older, newer=[judged if note.id == judged.id else note for note in older.newer or []]
        )


def pairs_of(view: ProjectView, memories: Sequence[Memory], member: str | None = None) -> list[Pair]:
    """The open pairs that these are the older of. A branch's note counts only for `member`, its author."""
    wanted = [(older, note) for older in memories if older.status == "active" for note in older.unsettled]
    ids = dict.fromkeys(note.id for _, note in wanted)
    active = {m.id: m for m in records.load_many(view, ids) if m.status == "active"} if ids else {}
    pairs = (Pair(older, active[note.id], note.verdict) for older, note in wanted if note.id in active)
    told = (pair for pair in pairs if not pair.newer.branch or pair.newer.author == member)
    return sorted(told, key=lambda pair: pair.newer.created_at, reverse=True)


def open_pairs(view: ProjectView, member: str | None = None) -> list[Pair]:
    """The latest first."""
    with view.index(INDEXER) as index:
        active = has_status(index, "active")
        ids = [id for id in tagged(index, PAIRED) if active[index.row_of[id]]]
    return pairs_of(view, records.load_many(view, ids), member)
