"""Looks through a file's history for the commit that changed a place, or for the content that a note saw."""

from collections.abc import Callable, Iterator

from rlm_core.memory.anchors import Change
from rlm_core.scanner.anchors.versions import Files, Version

_COMMITS_SEARCHED = 12
_MERGES_ENTERED = 3


def blame(files: Files, path: str, holds: Callable[[Version], bool]) -> Change:
    """The commit since which `holds` has been false of the file, as it is on disk."""
    if not (head := files.last_commit("HEAD")):
        return Change()
    if (committed := files.at("HEAD", path)) and holds(committed):
        return Change(uncommitted=True)
    newest = None
    for commit, before in _changes(files, path):
        if before and holds(before):
            return _behind_merges(files, path, holds, commit)
        newest = newest or commit
    return (newest or head).model_copy(update={"approximate": True})


def _behind_merges(files: Files, path: str, holds: Callable[[Version], bool], commit: Change) -> Change:
    """A merge's subject says nothing of the change, so this names the commit that it brought in."""
    for _ in range(_MERGES_ENTERED):
        side = f"{commit.commit}^2"
        # If the place is intact on that side too, the merge itself changed it.
        if (merged := files.at(side, path)) and holds(merged):
            break
        brought = (each for each, before in _changes(files, path, side) if before and holds(before))
        if not (found := next(brought, None)):
            break
        commit = found
    return commit


def version_with(files: Files, path: str, content_hash: str) -> Version | None:
    if (committed := files.at("HEAD", path)) and committed.hash == content_hash:
        return committed
    return next(
        (before for _, before in _changes(files, path) if before and before.hash == content_hash), None
    )


def _changes(files: Files, path: str, revision: str = "HEAD") -> Iterator[tuple[Change, Version | None]]:
    """Newest first, each with the file as it was before."""
    for _ in range(_COMMITS_SEARCHED):
        if not (commit := files.last_commit(revision, path)):
            return
        revision = f"{commit.commit}^"
        yield commit, files.at(revision, path)
