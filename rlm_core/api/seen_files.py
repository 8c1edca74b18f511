"""Sets what a caller's checkout says of some files beside what the map knows of them."""

from collections.abc import Mapping, Sequence

from rlm_core import clock
from rlm_core.api.checkout import Checkout, GitState
from rlm_core.filemap.file_map import FileMap
from rlm_core.memory.anchors import Change, Origin
from rlm_core.memory.model import FileRef
from rlm_core.memory.seen_files import SeenFiles
from rlm_core.projects.view import ProjectView
from rlm_core.redaction import redact


def seen_files(
    view: ProjectView, checkout: Checkout | None, paths: Sequence[str], symbols: Mapping[str, list[str]]
) -> SeenFiles:
    entries = FileMap.entries(view, paths) if paths else {}
    on_disk, git = (checkout.hashes, checkout.git) if checkout else ({}, None)
    at_base = git.base_hashes if git else {}
    on_default = {path: entry.hash for path, entry in entries.items() if not entry.branch_only}
    refs = {}
    for path in paths:
        anchors = checkout.anchors.get(path) if checkout else None
        mapped = on_default.get(path)
        # An edit that hasn't been pushed makes no note stale: it waits for the map's file to change.
        is_settled = anchors is not None and mapped in (on_disk.get(path), at_base.get(path))
        refs[path] = FileRef(
            path=path,
            # The disk knows better than the map, which has yet to see the edit just made.
            hash=on_disk.get(path) or (entries[path].hash if path in entries else None),
            symbols=symbols.get(path) or None,
            anchors=anchors,
            checked=mapped if is_settled else None,
        )
    if not (checkout and git):
        return SeenFiles(refs, on_disk)
    branch = checkout.branch_to_merge
    origin = Origin(branch=git.branch and redact(git.branch), commit=git.commit)
    # The map has neither what the checkout started from nor what it has now.
    differing = [
        p for p in paths if p in at_base and on_default.get(p) not in (at_base[p], on_disk.get(p, ""))
    ]
    trees = {entries[path].tree for path in differing if path in entries}
    newer = _newer_commit(view, git, trees) if differing else None
    return SeenFiles(
        refs,
        on_disk,
        outdated=dict.fromkeys(differing, newer) if newer else {},
        edited=[path for path in paths if git.base and at_base.get(path) != on_disk.get(path)],
        origin=origin.model_copy(update={"base": git.base, "patches": git.patches}) if branch else origin,
        branch=branch,
        on_default_branch=git.on_default_branch,
    )


def _newer_commit(view: ProjectView, git: GitState, trees: set[str]) -> Change | None:
    """The commit that the map was scanned at, if the checkout has yet to pull it."""
    revisions = [each for tree, each in FileMap.revisions(view).items() if tree in trees or not trees]
    if not revisions or any(each.commit.startswith(tuple(git.ancestors)) for each in revisions):
        return None
    newest = max(revisions, key=lambda revision: revision.seconds)
    # One from before the ancestors that were sent may be among the rest.
    if not git.ancestors_since <= newest.seconds <= clock.now() + 86_400:
        return None
    return Change(commit=newest.commit, date=clock.timestamp(newest.seconds), approximate=True)
