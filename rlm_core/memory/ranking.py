"""Orders memories for a query: by meaning and words first, then by kind, importance, recency and staleness.

Relevance is on one scale for every query and project. docs/ranking.md says how its numbers were chosen.
"""

from typing import NamedTuple

import numpy as np

from rlm_core import clock
from rlm_core.memory.filters import Filters, written_in
from rlm_core.memory.index_fields import author_number
from rlm_core.memory.query import Query
from rlm_core.memory.timeline import written_beside
from rlm_core.memory.vectors import Alignment
from rlm_core.memory.word_matches import exact_matches, word_scores
from rlm_core.search.index import Index, best_rows
from rlm_core.search.segment import Array

# A memory this relevant is worth showing to someone who didn't ask.
STRONG = 0.45
_FLOOR = 0.2
# One with this share of the query's words is a hit, whatever the model makes of it.
_MOST_WORDS = 0.5

_WORDS_WEIGHT = 0.3
_WORDS_ALONE_WEIGHT = 0.7
_IMPORTANCE_WEIGHT = 0.2
_RECENCY_WEIGHT = 0.05
_RECENCY_HALF_LIFE_SECONDS = 90 * 86400
_STALE_FACTOR = 0.85
_WORK_FACTOR = 0.5
_BRANCH_FACTOR = 0.8
_OTHER_TIMES_FACTOR = 0.6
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


def rank(index: Index, query: Query, meaning: Meaning | None, filters: Filters, limit: int) -> list[Ranked]:
    wanted = filters.passes(index)
    if query.asks_for_all or not query.text.strip():
        return _listed(index, query, wanted, limit)
    words = word_scores(index, query)
    exact, is_lookup = exact_matches(index, query)
    if is_lookup:
        wanted &= exact > 0
    rows = _shortlist(index, words + exact, meaning, wanted, max(limit, _SHORTLIST))
    relevance = _WORDS_ALONE_WEIGHT * words[rows] + exact[rows]
    found = relevance > 0
    if meaning:
        cosines = meaning.stored.cosines(meaning.query, rows)
        with_meaning = cosines + _WORDS_WEIGHT * words[rows] + exact[rows]
        relevance = np.where(np.isnan(cosines), relevance, with_meaning)
        found = np.where(np.isnan(cosines), found, relevance >= _FLOOR) | (words[rows] >= _MOST_WORDS)
    rows, relevance = rows[found], relevance[found]
    scores = _with_neighbours(index, rows, relevance) * _prior(index, rows, filters.reader)
    if query.period:
        scores[~written_in(index, query.period)[rows]] *= _OTHER_TIMES_FACTOR
    return _in_order(index, rows, relevance, scores, limit)


def _listed(index: Index, query: Query, wanted: Array, limit: int) -> list[Ranked]:
    """For a query with no subject: the newest first, and notes before records of work."""
    if query.period:
        wanted &= written_in(index, query.period)
    rows = np.flatnonzero(wanted)
    scores = (index.column("work")[rows] == 0) + index.column("updated")[rows] / 1e12
    kept = best_rows(scores + 1, limit)
    return _in_order(index, rows[kept], np.zeros(len(kept)), scores[kept], limit)


def _in_order(index: Index, rows: Array, relevance: Array, scores: Array, limit: int) -> list[Ranked]:
    order = np.lexsort((index.column("tie_break")[rows], -index.column("updated")[rows], -scores))[:limit]
    return [Ranked(index.ids[rows[place]], float(relevance[place]), float(scores[place])) for place in order]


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


def _prior(index: Index, rows: Array, reader: str | None) -> Array:
    age = clock.now() - index.column("updated")[rows]
    # A date far in the future comes from a bad clock, and says nothing.
    recency = np.exp2(-np.abs(age) / _RECENCY_HALF_LIFE_SECONDS) * (age > -86400)
    prior: Array = 1 + _IMPORTANCE_WEIGHT * index.column("importance")[rows] + _RECENCY_WEIGHT * recency
    for column, factor in (("stale", _STALE_FACTOR), ("work", _WORK_FACTOR)):
        prior[index.column(column)[rows] > 0] *= factor
    by_others = index.column("author")[rows] != author_number(reader or "")
    prior[(index.column("branch")[rows] > 0) & by_others] *= _BRANCH_FACTOR
    return prior
