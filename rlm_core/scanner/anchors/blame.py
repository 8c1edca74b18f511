"""Looks through a file's history for the commit that changed a place, or for the content that a note saw."""

from collections.abc import Callable, Iterator

from rlm_core.memory.anchors import Change
from rlm_core.scanner.anchors.versions import Files, Version

_COMMITS_SEARCHED = 12


def blame(files: Files, path: str, holds: Callable[[Version], bool]) -> Change:
    """The commit since which `holds` has been false of the file, as it is on disk."""
    if not (head := files.last_commit("HEAD")):
        return Change()
    if (committed := files.at("HEAD", path)) and holds(committed):
        return Change(uncommitted=True)
    newest = None
    for commit, before in _changes(files, path):
        if before and holds(before):
            return commit
        newest = newest or commit
    return (newest or head).model_copy(update={"approximate": True})


def version_with(files: Files, path: str, content_hash: str) -> Version | None:
    if (committed := files.at("HEAD", path)) and committed.hash == content_hash:
        return committed
    return next(
        (before for _, before in _changes(files, path) if before and before.hash == content_hash), None
    )


def _changes(files: Files, path: str) -> Iterator[tuple[Change, Version | None]]:
    """Newest first, each with the file as it was before."""
    revision = "HEAD"
    for _ in range(_COMMITS_SEARCHED):
        if not (commit := files.last_commit(revision, path)):
            return
        revision = f"{commit.commit}^"
        yield commit, files.at(revision, path)
