"""Checks a store's format when it is opened, and brings an older one up to date."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from rlm_core import limits
from rlm_core.access.caller import SYSTEM
from rlm_core.batches import batched
from rlm_core.changelog.transaction import Transaction
from rlm_core.errors import Conflict, NewerFormat
from rlm_core.memory.model import ATOMIC_TYPES, MEMORIES, implied_kind, is_counted
from rlm_core.projects.project import Project
from rlm_core.projects.registry import Projects
from rlm_core.storage.port import Key, Put, RecordStore, version_of
from rlm_core.text import Json

FORMAT_VERSION = 2
# Every format keeps this record here, so that any release can tell what it is looking at.
FORMAT_KEY = Key("meta", "format")


def migrate(records: RecordStore, projects: Projects) -> None:
    """Safe to interrupt, and to run in several processes at once."""
    record = records.get(FORMAT_KEY)
    found = record.data["version"] if record else 0
    if found > FORMAT_VERSION:
        raise NewerFormat(
            f"This data has format {found}, and this release reads up to {FORMAT_VERSION}.",
            "Upgrade rlm-memory. The data was not touched.",
        )
    if found == 1:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(lambda project: _recount(projects, project), projects.visible_to(SYSTEM)))
    if found < FORMAT_VERSION:
        with suppress(Conflict):
            records.commit([Put(FORMAT_KEY, {"version": FORMAT_VERSION}, expect=version_of(record))])


def _recount(projects: Projects, project: Project) -> None:
    """Format 1 also counted index runs, and archived and superseded memories.

    All else that format 2 adds has a default, filled in on reading.
    """
    view = projects.view(project.id)

    def plan(ids: list[str], tx: Transaction) -> None:
        for id, data in tx.get_many(MEMORIES, ids).items():
            if _is_overcounted(data):
                tx.put(MEMORIES, id, data | {"kind": implied_kind(data)})
                tx.totals[MEMORIES] -= 1

    overcounted = [id for id, data in view.range(MEMORIES) if _is_overcounted(data)]
    for ids in batched(overcounted, limits.COMMIT_RECORDS - 1):
        view.commit(SYSTEM.member, partial(plan, ids), even_if_closed=True)


def _is_overcounted(data: Json) -> bool:
    was_counted = "kind" not in data and data["memory_type"] in ATOMIC_TYPES
    return was_counted and not is_counted(data | {"kind": implied_kind(data)})
