"""Checks a note against the files of the default branch: what has moved, what has changed, and since when."""

import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice

from rlm_core import limits
from rlm_core.filemap.languages import extension_of
from rlm_core.memory.anchors import ANCHORED_FILES, FILE_ANCHORS, Anchor, Change, split_hashes
from rlm_core.memory.model import FileRef
from rlm_core.projects.aliases import is_absolute
from rlm_core.scanner.anchors.blame import blame, version_with
from rlm_core.scanner.anchors.branch_work import branch_that_added
from rlm_core.scanner.anchors.compare import Found, first_change, locate, lost
from rlm_core.scanner.anchors.notes import Note
from rlm_core.scanner.anchors.places import Topic, find_anchors
from rlm_core.scanner.anchors.verbatim import find_verbatim
from rlm_core.scanner.anchors.versions import Files, Version

_FILES_SEARCHED_FOR_A_MOVE = 40
# Another file has to match better than the place's own, since boilerplate is alike everywhere.
_LIKENESS_OF_A_MOVE = 0.7
_LINES_OF_A_MOVE = 3
_NOT_SCANNED = "none"


@dataclass
class Checker:
    files: Files
    # The paths that the map had.
    known: Collection[str]
    # What this scan found. `mapped` has every file that it read.
    mapped: Collection[str]
    changed: Collection[str]
    deleted: Collection[str]
    renames: Mapping[str, str]
    # Files in the repository that the map leaves out, such as lock files.
    unmapped: Collection[str]

    def check(self, note: Note) -> list[FileRef]:
        refs: dict[str, FileRef] = {}
        for place, ref in enumerate(note.files):
            for checked in self._check(note, ref, may_anchor=place < ANCHORED_FILES):
                refs[checked.path] = _joined(refs[checked.path], checked) if checked.path in refs else checked
        return list(refs.values())[: limits.MEMORY_FILES]

    def _check(self, note: Note, ref: FileRef, *, may_anchor: bool) -> Iterator[FileRef]:
        if ref.path not in self.mapped and self.renames.get(ref.path) in self.mapped:
            ref = _with(ref, path=self.renames[ref.path])
        now = self.files.on_disk(ref.path) if ref.path in self.mapped or ref.path in self.unmapped else None
        if now is None and not self._is_gone(ref):
            # A folder, a mistyped path or an ignored file is left alone until it enters the map.
            is_awaited = ref.path in self.known or (ref.hash and not self._exists(ref.path))
            yield ref if is_awaited or ref.checked else _with(ref, checked=_NOT_SCANNED)
            return
        if now and now.hash == ref.checked:
            yield ref
            return
        wants_anchors = may_anchor and (ref.anchors is None or ref.checked is None)
        ref = _with(ref, checked=now and now.hash, unmapped=ref.path in self.unmapped or None)
        if now and ref.hash in (None, now.hash):
            fresh = _with(ref, hash=now.hash, state=None, change=None)
            yield _anchored(note.topic, fresh, now) if wants_anchors else fresh
            return
        # A marked file with no anchors stays marked. For an unmarked one, git may have what the writer saw.
        if ref.anchors is None and may_anchor and ref.hash and not ref.state:
            seen = version_with(self.files, ref.path, ref.hash)
            ref = _anchored(note.topic, ref, seen) if seen else ref
        if now and ref.branch_anchors and not first_change(ref.branch_anchors, note.topic, now.outline):
            yield _with(
                ref, hash=now.hash, anchors=ref.branch_anchors, branch_anchors=None, state=None, change=None
            )
        elif not ref.anchors:
            yield self._marked(note.topic, ref, ref, Change(), is_gone=now is None)
        else:
            for each in self._followed(note.topic, ref, now):
                is_here = now and wants_anchors and each.path == ref.path and not each.state
                yield _anchored(note.topic, each, now) if now and is_here else each

    def _is_gone(self, ref: FileRef) -> bool:
        """Not so a file that has yet to be pushed, or one of another repository in the same project."""
        if ref.path in self.deleted:
            return True
        if ref.state == "gone" or not ref.hash or self._exists(ref.path):
            return False
        return not self.files.at("HEAD", ref.path) and bool(self.files.last_commit("HEAD", ref.path))

    def _exists(self, path: str) -> bool:
        """A path outside the checkout is taken on trust."""
        return is_absolute(path) or path.startswith("../") or os.path.lexists(self.files.checkout.root / path)

    def _followed(self, topic: Topic, ref: FileRef, now: Version | None) -> Iterator[FileRef]:
        """The file with the anchors that are still in it, and each file that others have moved to."""
        kept: list[Anchor] = []
        changes: list[Change] = []
        for anchor in ref.anchors or []:
            if same := find_verbatim(anchor, now.text) if now and now.text else None:
                kept.append(same)
            elif found := locate(anchor, topic, now.outline) if now and now.outline else None:
                kept.append(found.anchor)
                changes += [found.change] if found.change else []
            elif move := self._moved(topic, ref.path, anchor):
                yield self._ref_after_move(topic, ref, *move)
            else:
                kept.append(anchor)
                changes.append(lost(anchor, topic, now.outline if now else None))
        if changes:
            yield self._marked(topic, ref, _with(ref, anchors=kept), changes[0], is_gone=now is None)
        elif kept:
            yield _with(ref, anchors=kept, state=None, change=Change())

    def _moved(self, topic: Topic, path: str, anchor: Anchor) -> tuple[Version, Found] | None:
        best: tuple[Version, Found] | None = None
        for version in self._candidates(path, anchor):
            found = locate(anchor, topic, version.outline) if version.outline else None
            if (
                found
                and found.likeness >= _LIKENESS_OF_A_MOVE
                and (not best or found.likeness > best[1].likeness)
            ):
                best = version, found
        return best

    def _candidates(self, path: str, anchor: Anchor) -> Iterator[Version]:
        # A line or two with no name turn up in other files by chance.
        if not anchor.line or not (anchor.symbol or len(split_hashes(anchor.lines)) >= _LINES_OF_A_MOVE):
            return iter(())
        name = (anchor.symbol or "").rpartition(".")[2].encode()
        alike = (other for other in self._changed_by_extension.get(extension_of(path), []) if other != path)
        versions = (
            version for other in alike if (version := self.files.on_disk(other)) and name in version.raw
        )
        return islice(versions, _FILES_SEARCHED_FOR_A_MOVE)

    @cached_property
    def _changed_by_extension(self) -> dict[str, list[str]]:
        paths: dict[str, list[str]] = {}
        for path in self.changed:
            paths.setdefault(extension_of(path), []).append(path)
        return paths

    def _ref_after_move(self, topic: Topic, ref: FileRef, version: Version, found: Found) -> FileRef:
        symbols = [found.anchor.symbol] if ref.symbols and found.anchor.symbol else None
        # With the old file's hash while it is marked: its own would pass for content that was confirmed.
        hash = ref.hash if found.change else version.hash
        moved = FileRef(
            path=version.path, hash=hash, checked=version.hash, symbols=symbols, anchors=[found.anchor]
        )
        return self._marked(topic, ref, moved, found.change, is_gone=False) if found.change else moved

    def _marked(
        self, topic: Topic, before: FileRef, ref: FileRef, where: Change, *, is_gone: bool
    ) -> FileRef:
        if is_gone and (branch := branch_that_added(self.files, before.path)):
            return _with(ref, state="gone", change=Change(branch=branch))
        state, known = "gone" if is_gone else "changed", before.change
        if before.state != state or not (known and known.commit) or known.approximate:
            found = blame(self.files, before.path, _is_there if is_gone else partial(_holds, topic, before))
            # The earlier of two guesses is the closer.
            known = (
                known
                if before.state == state and known and known.approximate and found.approximate
                else found
            )
        place = {} if is_gone else {"symbol": where.symbol, "line": where.line, "removed": where.removed}
        return _with(ref, state=state, change=known.model_copy(update=place))


def _is_there(_: Version) -> bool:
    return True


def _holds(topic: Topic, ref: FileRef, version: Version) -> bool:
    return version.hash == ref.hash or bool(
        ref.anchors and not first_change(ref.anchors, topic, version.outline)
    )


def _anchored(topic: Topic, ref: FileRef, version: Version) -> FileRef:
    anchors = find_anchors(topic, version.outline, ref.symbols or []) if version.outline else []
    return _with(ref, hash=version.hash, anchors=anchors, change=None)


def _joined(one: FileRef, other: FileRef) -> FileRef:
    """Two references to one file, after code has moved into it."""
    anchors = {anchor.lines: anchor for anchor in [*(one.anchors or []), *(other.anchors or [])]}
    symbols = list(dict.fromkeys([*(one.symbols or []), *(other.symbols or [])]))[:FILE_ANCHORS]
    marked = other if other.state and not one.state else one
    return _with(marked, anchors=list(anchors.values())[:FILE_ANCHORS], symbols=symbols or None)


def _with(ref: FileRef, **changes: object) -> FileRef:
    return ref.model_copy(update=changes)
