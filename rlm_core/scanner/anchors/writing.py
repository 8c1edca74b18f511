"""What a checkout adds to a call that writes a note or records work."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from rlm_core import limits
from rlm_core.api.arguments import Arguments, Located
from rlm_core.api.stale_marks import what_changed
from rlm_core.errors import NotFound, RlmError
from rlm_core.memory.anchors import ANCHORED_FILES, split_symbol
from rlm_core.memory.model import FileRef
from rlm_core.projects.aliases import canonical_folder
from rlm_core.projects.project import file_path
from rlm_core.scanner.anchors.branch_work import branch_patches, hash_at, head_state
from rlm_core.scanner.anchors.compare import first_change
from rlm_core.scanner.anchors.notes import Note, fetch_notes
from rlm_core.scanner.anchors.places import Topic, find_anchors
from rlm_core.scanner.anchors.versions import Files, Version
from rlm_core.scanner.checkout import LocalCheckout
from rlm_core.scanner.disk import Call
from rlm_core.text import Json, shorten

_TEXTS = ("title", "summary", "content")


def describe_checkout(
    call: Call, checkout: LocalCheckout, workspace: Path | None, args: Arguments, memory: Json | None
) -> Json:
    """The call's `checkout` argument. `memory` is the one that it changes, from get_anchored_note."""
    stored = Note.model_validate(memory) if memory else None
    needs, files = args.needs, Files(checkout)
    named = _named(files, needs.files or [], stored)
    described = checkout.describe(dict.fromkeys(raw for raw, _ in named), workspace)
    if not needs.detail:
        return described
    symbols: dict[str, list[str]] = {}
    for raw, name in named:
        # The server says what is wrong with a path.
        with suppress(RlmError):
            path = described["spellings"].get(raw) or file_path(raw, [canonical_folder(str(checkout.root))])
            if path in described["hashes"] or path in described["missing"]:
                symbols.setdefault(path, []).extend(filter(None, [name]))
    given = args.model_dump(include={*_TEXTS, "supersedes", *Located.model_fields}, exclude_none=True)
    described["git"] = _git_state(files, needs.detail, list(symbols), supersedes="supersedes" in given)
    if needs.detail == "work" and symbols:
        project = {name: given[name] for name in Located.model_fields if name in given}
        located = checkout.locator_arguments() | project if needs.locates_project else project
        return described | _check_work(call, located, files, list(symbols))
    if needs.detail == "note" and symbols:
        topic = Topic(*(given.get(name) or getattr(stored, name, "") for name in _TEXTS))
        return described | _anchor_note(files, topic, symbols)
    return described


def _named(files: Files, given: Sequence[str], stored: Note | None) -> list[tuple[str, str | None]]:
    """Pairs of a path as it was given, and a symbol in it."""
    if given or not stored:
        return [(raw, None) if files.on_disk(raw) else split_symbol(raw) for raw in given]
    refs = stored.files[: limits.MEMORY_FILES]
    return [(ref.path, name or None) for ref in refs for name in ref.symbols or [""]]


def _git_state(files: Files, detail: str, paths: Sequence[str], *, supersedes: bool) -> Json | None:
    state = head_state(files.checkout)
    if not (state and (base := state.get("base"))) or detail == "branch":
        return state
    if detail == "note":
        hashes = {path: hash_at(files.checkout, base, path) for path in paths}
        state = state | {"base_hashes": {path: hash for path, hash in hashes.items() if hash}}
    if state["on_default_branch"] or not state["branch"]:
        return state
    # A plain note on files that its branch hasn't touched is true of the default branch too.
    patches = branch_patches(files, base, paths, or_any=detail == "work" or supersedes or not paths)
    return state | {"patches": [patch.model_dump() for patch in patches]}


def _anchor_note(files: Files, topic: Topic, symbols: Mapping[str, Sequence[str]]) -> Json:
    """`symbols` has each of the note's files, with the symbols that it names there."""
    anchors, unknown = {}, []
    for path, names in list(symbols.items())[:ANCHORED_FILES]:
        if version := files.on_disk(path):
            found = find_anchors(topic, version.outline, names) if version.outline else []
            anchors[path] = [anchor.model_dump(exclude_none=True) for anchor in found]
            unknown += [
                f"{path}#{name}" for name in names if not (version.outline and version.outline.has(name))
            ]
    return {
        "anchors": anchors,
        "unknown_symbols": [shorten(name, limits.NAME_CHARS) for name in unknown[:10]],
    }


def _check_work(call: Call, project: Json, files: Files, paths: Sequence[str]) -> Json:
    """For each note on these files, how the work changed its code: "" if not at all. Left out if unclear."""
    checked = {}
    # The call that records the work may be the one that creates the project.
    with suppress(NotFound):
        for note in fetch_notes(call, project, paths, due=False)[: limits.MEMORY_FILES]:
            verdicts = [
                _verdict(note, ref, _as_it_is_now(files, ref, paths))
                for ref in note.files
                if ref.path in paths
            ]
            if any(verdicts) or None not in verdicts:
                checked[note.id] = shorten(next(filter(None, verdicts), ""), limits.NAME_CHARS)
    return {"checked_notes": checked}


def _as_it_is_now(files: Files, ref: FileRef, paths: Sequence[str]) -> Version | None:
    """The work may have moved the file to another of its paths. The scan after the merge follows that."""
    name = PurePosixPath(ref.path).name
    others = (version for path in paths if (version := files.on_disk(path)))
    moved = (each for each in others if each.hash == ref.hash or PurePosixPath(each.path).name == name)
    return files.on_disk(ref.path) or next(moved, None)


def _verdict(note: Note, ref: FileRef, now: Version | None) -> str | None:
    if not now:
        return f"{ref.path} is gone" if ref.hash else None
    # It was written or confirmed with this change in place.
    if now.hash == ref.hash:
        return ""
    if not ref.anchors:
        return None
    if ref.branch_anchors and not first_change(ref.branch_anchors, note.topic, now.outline):
        return ""
    change = first_change(ref.anchors, note.topic, now.outline)
    return what_changed(ref.model_copy(update={"state": "changed", "change": change})) if change else ""
