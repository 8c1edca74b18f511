"""The part of a scan of the default branch that concerns notes. It runs before the map is changed."""

from collections.abc import Collection, Iterator, Mapping

from rlm_core.api.operations.anchors import BYTES_PER_CALL, NOTES_PER_CALL
from rlm_core.batches import packed
from rlm_core.memory.model import FileRef
from rlm_core.scanner.anchors.branch_work import Merges
from rlm_core.scanner.anchors.check import Checker
from rlm_core.scanner.anchors.notes import Note
from rlm_core.scanner.anchors.versions import Files
from rlm_core.scanner.disk import Call
from rlm_core.scanner.tree_diff import TreeDiff
from rlm_core.text import Json, json_bytes

# Files that are skipped for another reason are ignored by git, secret, or outside this scan.
_IN_THE_REPOSITORY = ("generated", "minified", "binary")


def check_notes(
    call: Call,
    project: Json,
    notes: list[Note],
    diff: TreeDiff,
    deleted: Collection[str],
    renames: Mapping[str, str],
) -> list[Json]:
    """Returns the notes that became stale."""
    files = Files(diff.checkout)
    named = {file.path for note in notes for file in note.files} - diff.hashes.keys()
    unmapped = {path for path in named if diff.found.why_skipped(path) in _IN_THE_REPOSITORY}
    from_branches = [path for path in diff.hashes if path in diff.known and diff.known[path].branch_only]
    changed = list(dict.fromkeys([*diff.unmapped(), *diff.changed(), *from_branches]))
    checker = Checker(files, diff.known, diff.hashes, changed, deleted, renames, unmapped)
    merged = _merged_ids(notes, Merges(files, [*changed, *deleted], renames), diff.hashes.keys() | unmapped)
    stale = []
    for batch in packed(_checks(notes, checker, merged), NOTES_PER_CALL, json_bytes, BYTES_PER_CALL):
        stale += call("put_note_checks", project | {"checks": batch})["stale"]
    return stale


def _merged_ids(notes: list[Note], merges: Merges, present: Collection[str]) -> set[str]:
    waiting = sorted((note for note in notes if note.branch), key=lambda note: note.created_at, reverse=True)
    branches, merged = set(), set()
    for note in waiting:
        # What its author wrote later on the same branch vouches for it.
        if (note.branch, note.author) in branches or merges.is_merged(note.origin):
            branches.add((note.branch, note.author))
            merged.add(note.id)
        elif note.files and not (note.origin.patches or note.origin.supersedes):
            # It is about code that the branch hadn't touched.
            merged |= {note.id} if all(file.path in present for file in note.files) else set()
    return merged


def _checks(notes: list[Note], checker: Checker, merged: Collection[str]) -> Iterator[Json]:
    # By file, so that each is parsed once.
    for note in sorted(notes, key=lambda note: [file.path for file in note.files]):
        if note.branch and note.id not in merged:
            continue
        if note.branch:
            note.files = [file.model_copy(update={"checked": None}) for file in note.files]
        files = checker.check(note)
        if note.branch or files != note.files:
            sent = [file.model_dump(include=set(FileRef.model_fields), exclude_none=True) for file in files]
            yield {
                "id": note.id,
                "version": note.version,
                "files": sent or None,
                "merged": bool(note.branch),
            }
