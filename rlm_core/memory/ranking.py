"""Orders memories for a query: by meaning and words first, then by kind, importance, recency and staleness.

Relevance is on one scale for every query and project. docs/ranking.md says how its numbers were chosen.
"""

from typing import NamedTuple

import numpy as np

from rlm_core import clock
from rlm_core.memory.index_fields import TEXT
from rlm_core.memory.timeline import written_beside
from rlm_core.memory.vectors import Alignment
from rlm_core.search.index import Index
from rlm_core.search.segment import Array
from rlm_core.search.words import query_terms

# A memory this relevant is worth showing to someone who didn't ask.
STRONG = 0.45
_FLOOR = 0.2

_K1, _B = 0.9, 0.4
_PREFIX_WEIGHT = 0.3
_SHORTEST_PREFIX = 3
_UNSEEN_MEMORIES = 20
_WORDS_WEIGHT = 0.3
_WORDS_ALONE_WEIGHT = 0.7
_IMPORTANCE_WEIGHT = 0.2
_RECENCY_WEIGHT = 0.05
_RECENCY_HALF_LIFE_SECONDS = 90 * 86400
_STALE_FACTOR = 0.85
_WORK_FACTOR = 0.5
_NEIGHBOUR_PULL = 0.2
# How many rows get an exact cosine, of those nearest by sign and of those with the best words.
_SHORTLIST = 500


class Meaning(NamedTuple):
    query: Array
    stored: Alignment


class Ranked(NamedTuple):
    id: str
    relevance: float
    # What hits are ordered by.
    score: float


def rank(index: Index, query: str, meaning: Meaning | None, wanted: Array, limit: int) -> list[Ranked]:
    """`wanted` says for each row whether it may be a hit."""
    words = _word_scores(index, query)
    rows = _shortlist(index, words, meaning, wanted, max(limit, _SHORTLIST))
    relevance = _WORDS_ALONE_WEIGHT * words[rows]
    found = relevance > 0
    if meaning:
        cosines = meaning.stored.cosines(meaning.query, rows)
        relevance = np.where(np.isnan(cosines), relevance, cosines + _WORDS_WEIGHT * words[rows])
        found = np.where(np.isnan(cosines), found, relevance >= _FLOOR)
    rows, relevance = rows[found], relevance[found]
    scores = _with_neighbours(index, rows, relevance) * _prior(index, rows)
    order = np.lexsort((index.column("tie_break")[rows], -index.column("updated")[rows], -scores))[:limit]
    return [Ranked(index.ids[rows[place]], float(relevance[place]), float(scores[place])) for place in order]


def _word_scores(index: Index, query: str) -> Array:
    """BM25 over the query's total IDF: about 1 for a memory that has every word once."""
    terms = dict.fromkeys(query_terms(query), 1.0)
    postings = index.postings(TEXT, list(terms))
    # Three notes say little of which words are rare, so a small project is taken to have more.
    holders = np.bincount(postings.terms, minlength=len(terms))
    rarity = np.log1p((len(index.row_of) + _UNSEEN_MEMORIES - holders + 0.5) / (holders + 0.5))
    terms = dict(zip(terms, rarity / index.rarity(postings, len(terms)), strict=True))
    scores = index.bm25_of(postings, TEXT, terms, k1=_K1, b=_B)
    if prefixes := {term: _PREFIX_WEIGHT * terms[term] for term in terms if len(term) >= _SHORTEST_PREFIX}:
        scores += index.bm25(TEXT, prefixes, k1=_K1, b=_B, as_prefixes=True)
    scores /= max(rarity.sum() * (1 + _PREFIX_WEIGHT), 1e-9)
    return scores


def _shortlist(index: Index, words: Array, meaning: Meaning | None, wanted: Array, count: int) -> Array:
    """Notes and records of work each get their own, so that many of one can't crowd out the other."""
    is_work = index.column("work") > 0
    lists = []
    for among in (wanted & ~is_work, wanted & is_work):
        rows = np.flatnonzero(among & (words > 0))
        if len(rows) > count:
            rows = rows[words[rows] >= np.partition(words[rows], -count)[-count]]
        lists.append(rows)
        if meaning:
            lists.append(meaning.stored.closest(meaning.query, among, count))
    return np.unique(np.concatenate(lists))


def _with_neighbours(index: Index, rows: Array, relevance: Array) -> Array:
    """Notes from one sitting explain each other, so a match moves part way up to a better one beside it.

    It never passes that one, and a note that doesn't match at all stays out.
    """
    if not len(rows):
        return relevance
    origins, neighbours = written_beside(index, rows)
    origins, places = rows.searchsorted(origins), rows.searchsorted(neighbours).clip(max=len(rows) - 1)
    matching = rows[places] == neighbours
    origins, places = origins[matching], places[matching]
    lifted = relevance.copy()
    np.maximum.at(
        lifted, places, relevance[places] + _NEIGHBOUR_PULL * (relevance[origins] - relevance[places])
    )
    return lifted


def _prior(index: Index, rows: Array) -> Array:
    age = clock.now() - index.column("updated")[rows]
    # A date far in the future comes from a bad clock, and says nothing.
    recency = np.exp2(-np.abs(age) / _RECENCY_HALF_LIFE_SECONDS) * (age > -86400)
    prior: Array = 1 + _IMPORTANCE_WEIGHT * index.column("importance")[rows] + _RECENCY_WEIGHT * recency
    for column, factor in (("stale", _STALE_FACTOR), ("work", _WORK_FACTOR)):
        prior[index.column(column)[rows] > 0] *= factor
    return prior
