"""Every collection that a project holds, beside its own record and its log.

Snapshots, export, merge, deletion and purge all go by this list, so a new collection needs only a row here.
"""

from rlm_core.changelog.collection import Collection
from rlm_core.filemap.entry import FILES, SCANS
from rlm_core.filemap.file_map import INDEXER as FILE_INDEXER
from rlm_core.memory import index_fields as memory_index
from rlm_core.memory.model import DIGESTS, MEMORIES, VERSIONS, is_counted
from rlm_core.memory.vectors import VECTOR_INDEXER, VECTORS

RECEIPTS = "receipts"
# What each repository was last indexed with, so that a hook can index it the same way.
INDEX_OPTIONS = "index_options"

# In the order of an export.
COLLECTIONS = (
    Collection(MEMORIES, memory_index.INDEXER, exported_as="memory", counts=is_counted),
    Collection(VERSIONS, exported_as="version", purge="by_id"),
    # A digest may paraphrase a purged memory, and digests are built on digests.
    Collection(DIGESTS, exported_as="digest", derived=True, purge="all"),
    Collection(VECTORS, VECTOR_INDEXER, derived=True, purge="by_id"),
    Collection(FILES, FILE_INDEXER, exported_as="file", counts=lambda entry: not entry.get("gone")),
    Collection(SCANS),
    Collection(INDEX_OPTIONS),
    Collection(RECEIPTS),
)
INDEXERS = {collection.name: collection.indexer for collection in COLLECTIONS if collection.indexer}
