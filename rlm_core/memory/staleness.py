"""Keeps memories in step with the files that they name."""

from collections.abc import Mapping
from functools import partial

from rlm_core import limits
from rlm_core.batches import batched
from rlm_core.changelog.transaction import Transaction
from rlm_core.memory.index_fields import INDEXER, tagged
from rlm_core.memory.model import FileRef
from rlm_core.memory.records import load_many, replace
from rlm_core.projects.view import ProjectView

Hashes = Mapping[str, str | None]


def notice_files(view: ProjectView, author: str, hashes: Hashes, renames: Mapping[str, str]) -> int:
    """Follow renames (old path to new), and mark files whose hash differs or is None, for gone.

    Doing it twice changes nothing more. Returns how many memories became stale.
    """
    with view.index(INDEXER) as index:
        ids = tagged(index, *(f"about:{path}" for path in hashes), *(f"file:{path}" for path in renames))

    def plan(batch: list[str], tx: Transaction) -> int:
        became_stale = 0
        for memory in load_many(tx, batch):
            noticed = (_noticed(file, hashes, renames) for file in memory.files)
            files = list({file.path: file for file in noticed}.values())
            if files != memory.files:
                became_stale += bool(replace(tx, memory, files=files).stale_files and not memory.stale_files)
        return became_stale

    return sum(view.commit(author, partial(plan, batch)) for batch in batched(ids, limits.COMMIT_RECORDS - 1))


def _noticed(file: FileRef, hashes: Hashes, renames: Mapping[str, str]) -> FileRef:
    path = renames.get(file.path, file.path)
    if path not in hashes:
        return FileRef(path=path, hash=file.hash, state=file.state)
    if (now := hashes[path]) is None:
        return FileRef(path=path, hash=file.hash, state="gone")
    return FileRef(
        path=path, hash=file.hash or now, state="changed" if file.hash not in (None, now) else None
    )
