"""Orders memories for a query: by relevance first, then by importance, recency and staleness."""

from collections.abc import Callable

import numpy as np

from rlm_core import clock
from rlm_core.memory.index_fields import TEXT
from rlm_core.memory.timeline import written_beside
from rlm_core.search.index import Index
from rlm_core.search.segment import Array
from rlm_core.search.words import query_terms

_K1, _B = 0.9, 0.4
_PREFIX_WEIGHT = 0.3
_SHORTEST_PREFIX = 3
_IMPORTANCE_WEIGHT = 0.2
_RECENCY_WEIGHT = 0.05
_RECENCY_HALF_LIFE_SECONDS = 90 * 86400
_STALE_FACTOR = 0.85
_NEIGHBOUR_PULL = 0.5

_WIDEST_PRIOR = (1 + _IMPORTANCE_WEIGHT + _RECENCY_WEIGHT) / _STALE_FACTOR

# Says which of the given rows may be hits.
RowFilter = Callable[[Array], Array]


def relevance(index: Index, query: str) -> Array:
    terms = dict.fromkeys(query_terms(query), 1.0)
    scores = index.bm25(TEXT, terms, k1=_K1, b=_B)
    if prefixes := {term: _PREFIX_WEIGHT for term in terms if len(term) >= _SHORTEST_PREFIX}:
        scores += index.bm25(TEXT, prefixes, k1=_K1, b=_B, as_prefixes=True)
    return scores


def rank(index: Index, query: str, limit: int, wanted: RowFilter) -> list[str]:
    scores = relevance(index, query)
    rows = _contenders(scores, limit, wanted)
    if not len(rows):
        return []
    rows = _lift_neighbours(index, scores, rows, wanted)
    final = scores[rows] * _prior(index, rows)
    order = np.lexsort((index.column("tie_break")[rows], -index.column("updated")[rows], -final))
    return [index.ids[row] for row in rows[order[:limit]]]


def count_matches(index: Index, query: str, wanted: RowFilter) -> int:
    return int(wanted(np.flatnonzero(relevance(index, query))).sum())


def _contenders(scores: Array, limit: int, wanted: RowFilter) -> Array:
    """The wanted rows relevant enough that their prior could put them among the first `limit`."""
    # Most matches share only a common word, so look among the strong ones first.
    for floor in (scores.max(initial=0) / 3, 0):
        rows = np.flatnonzero(scores > floor)
        rows = rows[wanted(rows)]
        if len(rows) >= limit:
            needed = np.partition(scores[rows], -limit)[-limit] / _WIDEST_PRIOR
            if needed >= floor:
                rows = rows[scores[rows] >= needed]
                break
    return rows


def _lift_neighbours(index: Index, scores: Array, rows: Array, wanted: RowFilter) -> Array:
    """Notes from one sitting explain each other, so a match moves part way up to a better one beside it.

    It never passes that one, and a note that doesn't match at all stays out.
    """
    origins, neighbours = written_beside(index, rows)
    lifted = (scores[neighbours] > 0) & wanted(neighbours)
    origins, neighbours = origins[lifted], neighbours[lifted]
    np.maximum.at(
        scores, neighbours, scores[neighbours] + _NEIGHBOUR_PULL * (scores[origins] - scores[neighbours])
    )
    return np.union1d(rows, neighbours)


def _prior(index: Index, rows: Array) -> Array:
    age = (clock.now() - index.column("updated")[rows]).clip(min=0)
    recency = np.exp2(-age / _RECENCY_HALF_LIFE_SECONDS)
    prior: Array = 1 + _IMPORTANCE_WEIGHT * index.column("importance")[rows] + _RECENCY_WEIGHT * recency
    return np.where(index.column("stale")[rows], prior * _STALE_FACTOR, prior)
