"""A memory's files as its writer has them, and what writing or confirming makes of its references to them."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field

from rlm_core.memory.anchors import Change, Origin
from rlm_core.memory.model import FileRef, Memory


@dataclass(frozen=True)
class SeenFiles:
    # By path: from the writer's disk, or else from the map.
    refs: Mapping[str, FileRef] = field(default_factory=dict)
    on_disk: Collection[str] = ()
    # Those that the default branch has changed since the writer last pulled.
    outdated: Mapping[str, Change] = field(default_factory=dict)
    # Those that the writer has changed or deleted since leaving the default branch.
    edited: Collection[str] = ()
    origin: Origin | None = None
    # The writer's, unless it is the default one.
    branch: str | None = None
    on_default_branch: bool = False

    def new_refs(self, paths: Iterable[str], *, watched: bool) -> list[FileRef]:
        refs = [self._new(path) for path in dict.fromkeys(paths)]
        return refs if watched else [FileRef(path=ref.path, hash=ref.hash) for ref in refs]

    def confirmed_refs(
        self, memory: Memory, paths: Iterable[str] | None = None, *, reworded: bool = False
    ) -> list[FileRef]:
        """`paths` replaces the memory's own, and the symbols named with them."""
        before = {file.path: file for file in memory.files}
        refs = []
        for path in dict.fromkeys(memory.paths if paths is None else paths):
            old, new = before.get(path), self._new(path)
            if old and paths is None:
                new = new.model_copy(update={"symbols": old.symbols})
            is_same_place = old is not None and old.symbols == new.symbols
            refs.append(self._confirmed(memory, old, new, reworded) if old and is_same_place else new)
        return refs

    def _new(self, path: str) -> FileRef:
        ref = self.refs.get(path) or FileRef(path=path)
        if path in self.outdated and not self.branch:
            # The next scan takes the mark off again if the change was away from the anchors.
            return ref.model_copy(update={"state": "changed", "change": self.outdated[path], "checked": None})
        return ref

    def _confirmed(self, memory: Memory, old: FileRef, new: FileRef, reworded: bool) -> FileRef:
        """A confirmation replaces a reference only if the writer has the code that the memory is about.

        That is the default branch's latest or, for an unmerged memory, its own branch's.
        """
        if memory.branch:
            return self._taken(old, new, reworded) if memory.branch == self.branch else old
        if self.branch and old.path in self.edited:
            # The writer has seen what the merge will bring, which then need not mark it.
            return old.model_copy(update={"branch_anchors": new.anchors})
        if old.path in self.outdated:
            # New words about old code are as doubtful as a new note on it, which `new` is marked for.
            return new if reworded and new.state and not old.state else old
        return self._taken(old, new, reworded)

    def _taken(self, old: FileRef, new: FileRef, reworded: bool) -> FileRef:
        """With no disk, `new` is from the map. That settles a mark, but may be older than a fresh `old`."""
        if old.path in self.on_disk or old.state:
            return new
        # The next scan finds anchors for the new words.
        return old.model_copy(update={"checked": None}) if reworded else old


NOTHING_SEEN = SeenFiles()
