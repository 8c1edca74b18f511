"""A memory written on a branch becomes the team's when its code is merged. Until then it replaces nothing."""

from rlm_core import limits
from rlm_core.changelog.transaction import Transaction
from rlm_core.memory import records
from rlm_core.memory.anchors import WAITING_LINKS, Origin
from rlm_core.memory.index_fields import INDEXER, tagged
from rlm_core.memory.lifecycle import set_link
from rlm_core.memory.model import Memory, NewerNote
from rlm_core.memory.seen_files import SeenFiles
from rlm_core.projects.view import ProjectView

_WAITING = limits.Limit(WAITING_LINKS, "memories that one supersedes from a branch")


def waiting_to_supersede(memory: Memory) -> list[str]:
    return (memory.origin and memory.origin.supersedes) or []


def supersede(tx: Transaction, newer_id: str, older_id: str, *, present: bool = True) -> None:
    """From a branch this waits for the merge: until then the older memory is true of the default branch."""
    newer, older = records.load(tx, newer_id), records.load(tx, older_id)
    waits = present and bool(newer.branch) and not older.branch and newer.status == older.status == "active"
    waiting = [id for id in waiting_to_supersede(newer) if id != older_id]
    if waits:
        waiting.append(older_id)
        # Meanwhile its author is shown the newer one beside the older.
        if newer_id not in (note.id for note in older.newer or []):
            records.replace(tx, older, newer=[*(older.newer or []), NewerNote(id=newer_id)])
    else:
        set_link(tx, newer_id, older_id, "supersedes", present=present)
        # It takes over what the older one was going to replace.
        inherited = [id for id in waiting_to_supersede(older) if present and id != newer_id]
        waiting = list(dict.fromkeys([*waiting, *inherited]))
    if waiting != waiting_to_supersede(newer):
        _WAITING.check(len(waiting), "Link the others after the merge.")
        origin = (newer.origin or Origin()).model_copy(update={"supersedes": waiting or None})
        newer = records.replace(tx, records.load(tx, newer_id), origin=origin)
        if not newer.branch:
            mark_merged(tx, newer)


def mark_merged(tx: Transaction, memory: Memory) -> Memory:
    """Makes it the team's. Takes two of the transaction's records for each memory that it then supersedes."""
    origin = memory.origin and memory.origin.model_copy(
        update=dict.fromkeys(("base", "patches", "supersedes"))
    )
    records.replace(tx, memory, branch=None, origin=origin)
    if memory.status == "active":
        for older in records.load_many(tx, waiting_to_supersede(memory)):
            set_link(tx, memory.id, older.id, "supersedes")
    return records.load(tx, memory.id)


def same_note(candidates: list[Memory], member: str, branch: str | None) -> Memory | None:
    """Of the memories that say the same as a new one, the one that makes it a duplicate.

    From a branch, another's unmerged note is none: its branch may never be merged.
    """
    usable = (m for m in candidates if not (branch and m.branch) or (m.branch, m.author) == (branch, member))
    return min(usable, key=lambda memory: bool(memory.branch), default=None)


def written_again(memory: Memory, seen: SeenFiles) -> Origin | None:
    """Its origin once it is rewritten. On its own branch, that follows the work."""
    if not (memory.branch and memory.branch == seen.branch and seen.origin):
        return memory.origin
    kept = {"supersedes": waiting_to_supersede(memory) or None}
    return seen.origin.model_copy(update=kept) if seen.origin.patches else memory.origin


def move_task(tx: Transaction, task: Memory, seen: SeenFiles) -> Memory:
    """A task belongs to the last feature branch that it was saved on."""
    if not seen.origin or (seen.on_default_branch and task.origin):
        return task
    return records.replace(tx, task, origin=seen.origin, branch=seen.branch)


def task_on(view: ProjectView, branch: str, member: str) -> Memory | None:
    """An unfinished one first, then the member's own, then the latest."""
    with view.index(INDEXER) as index:
        ids = tagged(index, f"task on:{branch}")[-limits.PAGE_ITEMS :]
    return max(
        records.load_many(view, ids),
        key=lambda task: (
            task.task_status != "done",
            member in (task.author, task.updated_by),
            task.updated_at,
        ),
        default=None,
    )


def successor_on(view: ProjectView, branch: str, memory_id: str) -> Memory | None:
    """The memory that will supersede this one when the branch is merged."""
    with view.index(INDEXER) as index:
        ids = tagged(index, f"will replace:{memory_id}")
    return next((memory for memory in records.load_many(view, ids) if memory.branch == branch), None)
