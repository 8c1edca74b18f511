"""Purging: a memory goes from its history, links, digests and snapshot. An interrupted purge can be rerun."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from rlm_core import limits
from rlm_core.batches import batched
from rlm_core.changelog.transaction import Transaction, record_key
from rlm_core.memory import records
from rlm_core.memory.index_fields import INDEXER, tagged
from rlm_core.memory.model import DIGESTS, MEMORIES, VERSIONS, Memory
from rlm_core.projects.view import ProjectView
from rlm_core.storage.overflow import blob_prefix, sort_key_of
from rlm_core.storage.port import Delete, Key, RecordStore

_BATCH = limits.COMMIT_RECORDS - 1


def erase(
    store: RecordStore, view: ProjectView, global_view: ProjectView, author: str, memory: Memory
) -> None:
    with view.index(INDEXER) as index:
        related = [*tagged(index, f"task:{memory.id}"), *(link.id for link in memory.links)]
    for ids in batched(dict.fromkeys(related), _BATCH):
        view.commit(author, partial(_detach, memory.id, ids))
    with _clearing_stray_blobs(store, view):
        _erase_records(view, global_view, author, memory)
    view.save_snapshot(INDEXER)


def _erase_records(view: ProjectView, global_view: ProjectView, author: str, memory: Memory) -> None:
    # The record goes last, so that a rerun can find it, and only if nothing new was derived meanwhile.
    while True:
        delete_all(view, author, VERSIONS, f"{memory.id}#")
        # A digest may paraphrase it, and digests are built on digests. The schedule writes them anew.
        for holder in (view, global_view):
            delete_all(holder, author, DIGESTS)
        if view.commit(author, partial(_delete, view, memory.id)):
            break
    delete_all(global_view, author, DIGESTS)


@contextmanager
def _clearing_stray_blobs(store: RecordStore, view: ProjectView) -> Iterator[None]:
    """Delete the blobs that killed writers left of memories that were purged, or never came to be.

    A write that had uploaded before the block can't commit once the log has moved on, so none loses its blob.
    """
    written_for: dict[str, Key] = {}
    for partition in (record_key(view.id, collection, "").partition for collection in (MEMORIES, VERSIONS)):
        for blob in view.blobs.list(blob_prefix(partition)):
            if sort_key := sort_key_of(blob.key):
                written_for[blob.key] = Key(partition, sort_key)
    view.refresh()
    seq = view.head.seq
    yield
    if view.head.seq > seq:
        # Homes are small, where the records themselves are known to be large.
        homes = {key: records.location_key(key.sort.partition("#")[0]) for key in written_for.values()}
        found = store.get_many(homes.values())
        homeless = {key for key, home in homes.items() if home not in found}
        unused = homeless - store.get_many(homeless).keys()
        for blob_key in (blob_key for blob_key, key in written_for.items() if key in unused):
            view.blobs.delete(blob_key)


def delete_all(view: ProjectView, author: str, collection: str, prefix: str = "") -> None:
    def plan(ids: list[str], tx: Transaction) -> None:
        for id in tx.get_many(collection, ids):
            tx.delete(collection, id)

    for ids in batched([id for id, _ in view.range(collection, prefix=prefix)], _BATCH):
        view.commit(author, partial(plan, ids), even_if_closed=True)


def _detach(memory_id: str, ids: list[str], tx: Transaction) -> None:
    for other in records.load_many(tx, ids):
        links = [link for link in other.links if link.id != memory_id]
        records.replace(tx, other, links=links, task_id=None if other.task_id == memory_id else other.task_id)


def _delete(view: ProjectView, memory_id: str, tx: Transaction) -> bool:
    if any(view.range(VERSIONS, prefix=f"{memory_id}#", limit=1)) or any(view.range(DIGESTS, limit=1)):
        return False
    for memory in records.load_many(tx, [memory_id]):
        tx.delete(MEMORIES, memory_id)
        tx.also(Delete(records.location_key(memory_id)))
        tx.totals["memories"] -= memory.level == "atomic"
        tx.erased = True
    return True
