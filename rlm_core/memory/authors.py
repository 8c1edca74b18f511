import numpy as np

from rlm_core.memory.index_fields import INDEXER
from rlm_core.memory.records import load_many
from rlm_core.projects.view import ProjectView


def authors(view: ProjectView) -> list[str]:
    """The index has only a number for each, so one memory of each is read."""
    with view.index(INDEXER) as index:
        rows = np.flatnonzero(index.alive)
        _, firsts = np.unique(index.column("author")[rows], return_index=True)
        ids = [index.ids[row] for row in rows[firsts]]
    return sorted({memory.author for memory in load_many(view, ids)}, key=str.casefold)
