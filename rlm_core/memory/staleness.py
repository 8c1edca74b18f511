"""Keeps memories in step with the files that they name. scanner/anchors/ does the checking."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from rlm_core import limits
from rlm_core.batches import batched
from rlm_core.changelog.transaction import Transaction
from rlm_core.memory import branches
from rlm_core.memory.index_fields import INDEXER, tagged
from rlm_core.memory.model import FileRef, Memory
from rlm_core.memory.records import load_many, replace
from rlm_core.projects.view import ProjectView

Hashes = Mapping[str, str | None]


class Check(NamedTuple):
    """What a scan of the default branch found out about one version of a memory."""

    version: int
    # None leaves them as they are.
    files: list[FileRef] | None
    # Its branch's code has reached the default branch.
    merged: bool


def ids_to_check(view: ProjectView, paths: Iterable[str], *, due: bool) -> list[str]:
    """The active notes on these files. `due` adds the memories that any scan should look at."""
    with view.index(INDEXER) as index:
        return tagged(index, *(f"watches:{path}" for path in paths), *(["due"] if due else []))


def apply_checks(view: ProjectView, author: str, checks: Mapping[str, Check]) -> list[Memory]:
    """Returns the memories that became stale. One that was edited meanwhile is left for the next scan."""

    def plan(batch: Sequence[str], tx: Transaction) -> list[Memory]:
        became_stale = []
        for before in load_many(tx, batch):
            version, files, merged = checks[before.id]
            if version != before.version or (before.branch and not merged):
                continue
            memory = branches.mark_merged(tx, before) if before.branch else before
            if files is not None and (files := _with_unknown_fields(files, memory)) != memory.files:
                memory = replace(tx, memory, files=files)
            if memory.stale_files and not before.stale_files:
                became_stale.append(memory)
        return became_stale

    # One that supersedes others takes more records, so it has a commit to itself. It goes first, so that
    # the memories that it replaces aren't reported stale.
    just_merged = load_many(view, (id for id, check in checks.items() if check.merged))
    alone = [memory.id for memory in just_merged if branches.waiting_to_supersede(memory)]
    others = (id for id in checks if id not in alone)
    batches = [*batched(alone, 1), *batched(others, limits.COMMIT_RECORDS - 1)]
    return [memory for batch in batches for memory in view.commit(author, partial(plan, batch))]


def _with_unknown_fields(files: list[FileRef], memory: Memory) -> list[FileRef]:
    unknown = {file.path: file.model_extra for file in memory.files}
    return [file.model_copy(update=unknown.get(file.path)) for file in files]


def notice_files(view: ProjectView, author: str, hashes: Hashes, renames: Mapping[str, str]) -> int:
    """Follow renames (old path to new), and mark files whose hash differs or is None, for gone.

    The marks are for what no check has covered, as when an older `rlm` scans. The next check settles them.
    Doing it twice changes nothing more. Returns how many memories became stale.
    """
    with view.index(INDEXER) as index:
        ids = tagged(index, *(f"about:{path}" for path in hashes), *(f"file:{path}" for path in renames))

    def plan(batch: list[str], tx: Transaction) -> int:
        became_stale = 0
        for memory in load_many(tx, batch):
            followed = hashes if memory.kind == "note" and not memory.branch else {}
            noticed = (_noticed(file, followed, renames) for file in memory.files)
            files = list({file.path: file for file in noticed}.values())
            if files != memory.files:
                marked = replace(tx, memory, files=files).stale_files and not memory.stale_files
                became_stale += bool(marked and memory.status == "active")
        return became_stale

    return sum(view.commit(author, partial(plan, batch)) for batch in batched(ids, limits.COMMIT_RECORDS - 1))


def _noticed(file: FileRef, hashes: Hashes, renames: Mapping[str, str]) -> FileRef:
    file = file.model_copy(update={"path": renames.get(file.path, file.path)})
    if file.path not in hashes or (now := hashes[file.path]) == (file.checked or ""):
        return file
    state = "gone" if now is None else "changed" if file.hash not in (None, now) else None
    if state and state == file.state:
        return file
    return file.model_copy(update={"hash": file.hash or now, "state": state, "change": None, "checked": None})
