"""Purging: a memory goes from its history, links, digests, vector and snapshots. A purge can be rerun."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from rlm_core import limits
from rlm_core.batches import batched
from rlm_core.changelog.collection import Collection
from rlm_core.changelog.transaction import Transaction, record_key
from rlm_core.memory import records
from rlm_core.memory.index_fields import INDEXER, tagged
from rlm_core.memory.lifecycle import follow_links
from rlm_core.memory.model import DIGESTS, MEMORIES, VERSIONS, Memory
from rlm_core.projects.view import ProjectView
from rlm_core.storage.overflow import blob_prefix, sort_key_of
from rlm_core.storage.port import Key, RecordStore

_BATCH = limits.COMMIT_RECORDS - 1


def erase(
    store: RecordStore,
    view: ProjectView,
    global_view: ProjectView,
    author: str,
    memory: Memory,
    collections: Sequence[Collection],
) -> None:
    # Each collection that may hold a trace of it, with the prefix of the ids to delete there.
    traces = {
        each.name: memory.id + "#" if each.purge == "by_id" else "" for each in collections if each.purge
    }
    detach(view, author, memory)
    with _clearing_stray_blobs(store, view):
        _erase_records(view, global_view, author, memory.id, traces)
    for each in collections:
        if each.indexer and (each.purge or each.name == MEMORIES):
            view.save_snapshot(each.indexer)


def detach(view: ProjectView, author: str, memory: Memory) -> None:
    """Remove what other memories hold of it: their links to it, and their place in its task."""
    with view.index(INDEXER) as index:
        related = [*tagged(index, f"task:{memory.id}"), *(link.id for link in memory.links)]
    for ids in batched(dict.fromkeys(related), _BATCH // 2):
        view.commit(author, partial(_detach, memory.id, ids))


def _erase_records(
    view: ProjectView, global_view: ProjectView, author: str, memory_id: str, traces: dict[str, str]
) -> None:
    # The record goes last, so that a rerun can find it, and only if nothing new was derived meanwhile.
    while True:
        for collection, prefix in traces.items():
            delete_all(view, author, collection, prefix)
        delete_all(global_view, author, DIGESTS)
        if view.commit(author, partial(_delete, view, memory_id, traces)):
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
        # Location records are small, where the records themselves are known to be large.
        locations = {key: records.location_key(key.sort.partition("#")[0]) for key in written_for.values()}
        found = store.get_many(locations.values())
        unlocated = {key for key, location in locations.items() if location not in found}
        unused = unlocated - store.get_many(unlocated).keys()
        for blob_key in (blob_key for blob_key, key in written_for.items() if key in unused):
            view.blobs.delete(blob_key)


def delete_all(view: ProjectView, author: str, collection: str, prefix: str = "") -> None:
    def plan(ids: list[str], tx: Transaction) -> None:
        for id in [*tx.get_many(collection, ids), *filter(partial(tx.is_lost, collection), ids)]:
            tx.delete(collection, id)

    for ids in batched([record.key.sort for record in view.raw_range(collection, prefix=prefix)], _BATCH):
        view.commit(author, partial(plan, ids), even_if_closed=True)


def _detach(memory_id: str, ids: list[str], tx: Transaction) -> None:
    for other in records.load_many(tx, ids):
        links = [link for link in other.links if link.id != memory_id]
        task_id = None if other.task_id == memory_id else other.task_id
        detached = records.replace(tx, other, links=links, task_id=task_id)
        if memory_id in other.successors:
            follow_links(tx, detached)


def _delete(view: ProjectView, memory_id: str, traces: dict[str, str], tx: Transaction) -> bool:
    if any(any(view.range(collection, prefix=prefix, limit=1)) for collection, prefix in traces.items()):
        return False
    if records.delete(tx, memory_id):
        tx.erased = True
    return True
