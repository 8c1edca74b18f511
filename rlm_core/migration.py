"""Checks a store's format when it is opened, and brings an older one up to date."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from rlm_core.access.caller import SYSTEM
from rlm_core.changelog.transaction import Transaction
from rlm_core.errors import Conflict, NewerFormat
from rlm_core.memory.model import MEMORIES, index_run_id
from rlm_core.projects.project import Project
from rlm_core.projects.registry import Projects
from rlm_core.storage.port import Key, Put, RecordStore, version_of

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
            list(
                pool.map(lambda project: _uncount_index_runs(projects, project), projects.visible_to(SYSTEM))
            )
    if found < FORMAT_VERSION:
        with suppress(Conflict):
            records.commit([Put(FORMAT_KEY, {"version": FORMAT_VERSION}, expect=version_of(record))])


def _uncount_index_runs(projects: Projects, project: Project) -> None:
    """Format 1 counted these as memories. All else that format 2 adds has a default, filled in on reading."""

    def plan(tx: Transaction) -> None:
        for id, data in tx.get_many(MEMORIES, map(index_run_id, project.values("id")[:50])).items():
            if "kind" not in data:
                tx.put(MEMORIES, id, data | {"kind": "system"})
                tx.totals[MEMORIES] -= 1

    projects.view(project.id).commit(SYSTEM.member, plan, even_if_closed=True)
