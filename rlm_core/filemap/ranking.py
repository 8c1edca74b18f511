"""Scores every file for a request. Each signal is a function that gives a number for each row."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from rlm_core import clock
from rlm_core.filemap import index_fields as fields
from rlm_core.filemap import weights
from rlm_core.filemap.request import Request
from rlm_core.search.index import Index
from rlm_core.search.segment import Array


class Ranking:
    def __init__(self, index: Index, request: Request) -> None:
        self.index = index
        self.request = request
        self.postings = index.postings(fields.TEXT, list(request.terms))

    @cached_property
    def worth(self) -> Array:
        """Of each of the request's terms: its weight there, by its rarity in the project."""
        terms = self.request.terms
        worth: Array = np.fromiter(terms.values(), float) * self.index.rarity(self.postings, len(terms))
        return worth

    @cached_property
    def named_rows(self) -> list[tuple[list[int], bool]]:
        """For each file that the request names: the rows it may be, and whether the title names it."""
        endings = list({ending for place in self.request.places for ending in place.endings})
        which, rows, _ = self.index.postings(fields.PLACES, endings)
        holders: dict[str, list[int]] = {}
        for number, row in zip(which.tolist(), rows.tolist(), strict=True):
            holders.setdefault(endings[number], []).append(row)
        found = []
        for place in self.request.places:
            ending = next((ending for ending in place.endings if ending in holders), "")
            matches = holders.get(ending, [])
            # Another library's lib/utils.py says nothing about our src/utils.py.
            if "/" not in ending and len(place.endings) > 1:
                matches = [row for row in matches if "/" not in self.index.ids[row]]
            found += [(matches, place.in_title)] if matches else []
        return found

    @cached_property
    def kind_weight(self) -> Array:
        kind_weight = np.where(self.index.column(fields.PRODUCT), 1, weights.OTHER_KIND)
        for kind, lift in self.request.kinds.items():
            kind_weight = np.maximum(kind_weight, lift * self.index.labelled(fields.TYPE, kind))
        for rows, in_title in self.named_rows:
            if in_title:
                kind_weight[rows] = kind_weight[rows].clip(min=1)
        return kind_weight

    @cached_property
    def text_scores(self) -> Array:
        return self.index.bm25_of(self.postings, fields.TEXT, self.request.terms, k1=weights.TEXT_SATURATION)

    @cached_property
    def best_text(self) -> float:
        return self._best(self.text_scores)

    def relative(self, scores: Array) -> Array:
        """A field's best match gets 1 if it is as strong as the best in the text, and less if weaker."""
        best = self._best(scores)
        return scores / (best * max(best, self.best_text)) ** 0.5 if best else scores

    def _best(self, scores: Array) -> float:
        return float((scores * self.kind_weight).max(initial=0))

    @cached_property
    def signals(self) -> dict[str, Array]:
        return {name: SIGNALS[name](self) * weight for name, weight in weights.SIGNALS.items()}

    def scores(self) -> Array:
        total: Array = (
            sum(self.signals.values()) * (1 + weights.ACTIVITY * activity(self.index)) * self.kind_weight
        )
        return total


def text(ranking: Ranking) -> Array:
    """The request's terms in the file, its path and its symbols."""
    return ranking.text_scores / (ranking.best_text or 1)


def path(ranking: Ranking) -> Array:
    """The terms in the path alone."""
    return ranking.relative(ranking.index.bm25(fields.PATH, ranking.request.terms))


def description(ranking: Ranking) -> Array:
    """The terms in what the file is said to be for."""
    return ranking.relative(ranking.index.bm25(fields.DESCRIPTION, ranking.request.terms))


def commits(ranking: Ranking) -> Array:
    """The terms in the subjects of the commits that touched the file."""
    return ranking.relative(ranking.index.bm25(fields.COMMITS, ranking.request.terms))


def work(ranking: Ranking) -> Array:
    """How much of the request the team has asked before, of this file. A stray word counts for little."""
    index, terms = ranking.index, ranking.request.terms
    which, rows, _ = index.postings(fields.WORK, list(terms))
    if not len(rows):
        return np.zeros(len(index.ids))
    # A word that is nowhere in the project can't tell one file from another.
    known = np.bincount(np.concatenate([which, ranking.postings.terms]), minlength=len(terms)) > 0
    worth = ranking.worth * known
    shared: Array = np.bincount(rows, worth[which], minlength=len(index.ids)) / worth.sum()
    return shared**2


def defines(ranking: Ranking) -> Array:
    """The file defines identifiers of the request. Each is shared among the files that define it."""
    index, names = ranking.index, ranking.request.names
    which, rows, _ = index.postings(fields.NAMES, list(names))
    claims = ranking.kind_weight[rows] ** 4
    shares = claims / np.bincount(which, claims)[which] * np.fromiter(names.values(), float)[which]
    return np.tanh(np.bincount(rows, shares, minlength=len(index.ids)) / weights.TITLE_NAME)


def named(ranking: Ranking) -> Array:
    """The request has the file's path, as a stack trace does."""
    scores = np.zeros(len(ranking.index.ids))
    for rows, in_title in ranking.named_rows:
        worth = weights.TITLE_PATH if in_title else 1
        scores[rows] = scores[rows].clip(min=worth / len(rows))
    return scores


def activity(index: Index) -> Array:
    """How often the file has changed, in git or by the team, up to the project's latest change."""
    last = index.column(fields.LAST_CHANGE)
    if not (latest := min(last.max(initial=0), clock.now() / weights.ACTIVITY_HALF_LIFE_SECONDS)):
        return last
    changes = np.log1p(index.column(fields.CHANGES) * np.exp2((last - latest).clip(max=0)))
    relative: Array = changes / (changes.max() or 1)
    return relative


SIGNALS: dict[str, Callable[[Ranking], Array]] = {
    signal.__name__: signal for signal in (text, path, description, commits, work, defines, named)
}
