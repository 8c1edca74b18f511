"""Finding memories: by words, by filters, by the files they name and by likeness."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from rlm_core import limits
from rlm_core.access.caller import Caller
from rlm_core.errors import RlmError
from rlm_core.memory.index_fields import (
    INDEXER,
    TAGS,
    TEXT,
    has_status,
    has_type,
    is_atomic,
    searchable_terms,
)
from rlm_core.memory.model import Memory, MemoryType, Status
from rlm_core.memory.ranking import count_matches, rank
from rlm_core.memory.records import load_many
from rlm_core.projects.project import GLOBAL_ID
from rlm_core.projects.registry import Projects
from rlm_core.projects.view import ProjectView
from rlm_core.search.index import Index, best_rows
from rlm_core.search.segment import Array
from rlm_core.search.words import query_terms

# Shares of the score that a memory gets for its own words.
SIMILAR, NEAR_DUPLICATE = 0.5, 0.8
_LIKENESS_TERMS = 32


@dataclass(frozen=True)
class Filters:
    status: Status | None = "active"
    memory_type: MemoryType | None = None
    atomic_only: bool = False
    stale_only: bool = False
    # Whether it is a record of work, and whether it is a finished task. None lets both through.
    work: bool | None = None
    done: bool | None = None
    author: str | None = None
    task_id: str | None = None
    file: str | None = None

    def passes(self, index: Index, rows: Array) -> Array:
        passed = has_status(index, self.status, rows) if self.status else index.alive[rows]
        if self.memory_type:
            passed &= has_type(index, self.memory_type, rows)
        if self.atomic_only:
            passed &= is_atomic(index, rows)
        if self.stale_only:
            passed &= index.column("stale")[rows] > 0
        for column, wanted in (("work", self.work), ("done", self.done)):
            if wanted is not None:
                passed &= index.column(column)[rows] == wanted
        for kind, value in (("by", self.author), ("task", self.task_id), ("file", self.file)):
            if value:
                passed &= np.isin(rows, index.rows_with(TAGS, [f"{kind}:{value}"]))
        return passed


ACTIVE = Filters()
ACTIVE_ATOMIC = Filters(atomic_only=True)


class GlobalHits(NamedTuple):
    # Each with its project's name.
    hits: list[tuple[str, Memory]]
    skipped_projects: list[str]


def search(
    view: ProjectView, query: str, limit: int, filters: Filters = ACTIVE, offset: int = 0
) -> list[Memory]:
    with view.index(INDEXER) as index:
        ids = rank(index, query, offset + limit, partial(filters.passes, index))
    return load_many(view, ids[offset:])


def count(view: ProjectView, query: str | None, filters: Filters) -> int:
    with view.index(INDEXER) as index:
        wanted = partial(filters.passes, index)
        return count_matches(index, query, wanted) if query else int(wanted(np.arange(len(index.ids))).sum())


def newest(view: ProjectView, limit: int, filters: Filters = ACTIVE, offset: int = 0) -> list[Memory]:
    with view.index(INDEXER) as index:
        passed = filters.passes(index, np.arange(len(index.ids)))
        rows = best_rows((index.column("updated") + 1e12) * passed, offset + limit)[offset : offset + limit]
        ids = [index.ids[row] for row in rows]
    return load_many(view, ids)


def most_important(view: ProjectView, limit: int, filters: Filters) -> list[Memory]:
    with view.index(INDEXER) as index:
        rows = np.arange(len(index.ids))
        ids = _by_importance(index, rows[filters.passes(index, rows)], limit)
    return load_many(view, ids)


def attached_to(view: ProjectView, paths: Sequence[str], limit: int = 5) -> list[Memory]:
    """The decisions, gotchas and other notes about these files, without the records of past work."""
    with view.index(INDEXER) as index:
        rows = index.rows_with(TAGS, [f"about:{path}" for path in paths])
        ids = _by_importance(index, rows[ACTIVE_ATOMIC.passes(index, rows)], limit)
    return load_many(view, ids)


def _by_importance(index: Index, rows: Array, limit: int) -> list[str]:
    order = np.lexsort((-index.column("updated")[rows], -index.column("importance")[rows]))
    return [index.ids[row] for row in rows[order[:limit]]]


def ids_like(view: ProjectView, memory: Memory, likeness: float, limit: int = 3) -> list[str]:
    terms = list(query_terms(f"{memory.title} {memory.summary}"))[:_LIKENESS_TERMS]
    with view.index(INDEXER) as index:
        if (own_row := index.row_of.get(memory.id)) is None or not terms:
            return []
        scores = index.bm25(TEXT, dict.fromkeys(terms, 1.0), k1=0.2)
        rows = np.flatnonzero(scores >= likeness * max(scores[own_row], 1e-9))
        rows = rows[ACTIVE_ATOMIC.passes(index, rows) & (rows != own_row)]
        return [index.ids[row] for row in rows[np.argsort(-scores[rows], kind="stable")[:limit]]]


def near_duplicates(view: ProjectView, memories: Sequence[Memory]) -> list[tuple[Memory, Memory]]:
    """Each of `memories` that has a twin, with that twin. A pair is given once."""
    pairs: dict[frozenset[str], tuple[Memory, str]] = {}
    for memory in memories:
        for twin in ids_like(view, memory, NEAR_DUPLICATE, limit=1):
            pairs.setdefault(frozenset((memory.id, twin)), (memory, twin))
    twins = {twin.id: twin for twin in load_many(view, (twin for _, twin in pairs.values()))}
    return [(memory, twins[twin]) for memory, twin in pairs.values() if twin in twins]


def search_everywhere(projects: Projects, caller: Caller, query: str, limit: int) -> GlobalHits:
    deadline = time.monotonic() + limits.GLOBAL_SEARCH_SECONDS
    names = {GLOBAL_ID: "global"} | {project.id: project.name for project in projects.visible_to(caller)}

    def search_one(project_id: str) -> list[tuple[float, str, Memory]]:
        view = projects.view(project_id)
        memories = search(view, query, limit)
        return [
            (_share_matched(query, memory) - place / 100, names[project_id], memory)
            for place, memory in enumerate(memories)
        ]

    pool = ThreadPoolExecutor(8)
    searches = {pool.submit(search_one, project_id): name for project_id, name in names.items()}
    done, _ = wait(searches, deadline - time.monotonic())
    pool.shutdown(wait=False, cancel_futures=True)
    answered = [
        future for future in searches if future in done and not isinstance(future.exception(), RlmError)
    ]
    hits = [hit for future in answered for hit in future.result()]
    hits.sort(key=lambda hit: (hit[0], hit[2].importance, hit[2].updated_at), reverse=True)
    skipped = [name for future, name in searches.items() if future not in answered]
    return GlobalHits([(name, memory) for _, name, memory in hits[:limit]], skipped)


def _share_matched(query: str, memory: Memory) -> float:
    """BM25 scores from different projects can't be compared: a word is rare only where there are many."""
    wanted = query_terms(query).keys()
    return len(wanted & searchable_terms(memory).keys()) / len(wanted)
