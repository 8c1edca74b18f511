"""Takes scans into the map. Every step can be repeated, so a rerun finishes an interrupted one."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from rlm_core import clock, limits
from rlm_core.changelog.transaction import Transaction
from rlm_core.filemap import edits, records
from rlm_core.filemap.entry import FILES, REVERTED, SCANS, TEXT_FIELDS, Commit, FileEntry, Origin
from rlm_core.filemap.protocol import SCANNER_VERSION, Revision, ScannedFile
from rlm_core.filemap.symbol import Symbol
from rlm_core.filemap.word_store import WordStore
from rlm_core.memory.staleness import notice_files
from rlm_core.projects.view import ProjectView

_REVERT = re.compile(r'Revert "(.+)"')


def revisions(view: ProjectView) -> dict[str, Revision]:
    """By tree."""
    noted = view.range(SCANS, limit=limits.PROJECT_ALIASES)
    return {tree: Revision.model_validate(data) for tree, data in noted if "commit" in data}


def note_revision(view: ProjectView, author: str, tree: str, revision: Revision) -> None:
    def plan(tx: Transaction) -> None:
        if tx.get(SCANS, tree) != revision.model_dump():
            tx.put(SCANS, tree, revision.model_dump())

    view.commit(author, plan)


def claim_revision(view: ProjectView, author: str, tree: str, revision: Revision, seen: str | None) -> bool:
    """Note the commit that a scan is about to send, unless another scan has replaced the one `seen`."""

    def plan(tx: Transaction) -> bool:
        noted = (tx.get(SCANS, tree) or {}).get("commit")
        if noted == seen and noted != revision.commit:
            tx.put(SCANS, tree, revision.model_dump())
        return noted in (seen, revision.commit)

    return view.commit(author, plan)


def changed_since(view: ProjectView, seq: int) -> bool:
    return any(FILES in entry.changed for entry in view.log.after(seq))


class Overtaken(Exception):
    """A scan of another commit has begun since this one did."""


@dataclass(frozen=True)
class Scan:
    """Memories are marked before the map is changed, since a rerun sends only what the map lacks."""

    view: ProjectView
    author: str
    tree: str
    on_default_branch: bool
    scanner: int = SCANNER_VERSION
    # By tree, the commit that the map must still be at.
    revisions: Mapping[str, str] = field(default_factory=dict)

    def take(
        self,
        renames: Mapping[str, str],
        files: Sequence[ScannedFile],
        deleted: Sequence[str],
        skipped: Sequence[str],
    ) -> int:
        """One batch. Returns how many memories became stale."""
        self._raise_if_overtaken(self.view)
        self._rename(renames)
        return self._put(files) + self._prune(deleted, skipped)

    def _raise_if_overtaken(self, source: ProjectView | Transaction) -> None:
        noted = source.get_many(SCANS, self.revisions)
        if any(data["commit"] != self.revisions[tree] for tree, data in noted.items()):
            raise Overtaken

    def _change_each(self, paths: Iterable[str], change: records.Change) -> None:
        def unless_overtaken(tx: Transaction, path: str, entry: FileEntry | None) -> FileEntry | None:
            self._raise_if_overtaken(tx)
            return change(tx, path, entry)

        records.change_each(self.view, self.author, paths, unless_overtaken)

    def _rename(self, renames: Mapping[str, str]) -> None:
        if self.on_default_branch and renames:
            edits.move_files(self.view, self.author, renames)

    def _put(self, files: Sequence[ScannedFile]) -> int:
        scanned = {file.path: file for file in files}
        stale = self._notice({path: file.hash for path, file in scanned.items()})
        words = {
            path: {"words": file.words} | ({"in_passages": file.in_passages} if file.in_passages else {})
            for path, file in scanned.items()
        }
        places = WordStore(self.view.blobs).write(self.view.id, words)

        def change(tx: Transaction, path: str, before: FileEntry | None) -> FileEntry | None:
            if (
                not self.on_default_branch
                and before
                and before.hash
                and not (before.branch_only or before.gone)
            ):
                return before
            after = self._with_scan(before or records.new_entry(tx, path), scanned[path], tx.at)
            return after.replace(words=places[path])

        self._change_each(scanned, change)
        return stale

    def _prune(self, deleted: Sequence[str], skipped: Sequence[str]) -> int:
        """`skipped` files still exist, so the memories about them stand."""
        if not self.on_default_branch:
            return 0
        # A file that only a branch has was never here to be deleted.
        unmerged = {path for path, entry in records.load(self.view, deleted).items() if entry.branch_only}
        stale = self._notice(dict.fromkeys(path for path in deleted if path not in unmerged))
        self._change_each([*deleted, *skipped], _pruned)
        return stale

    def _notice(self, hashes: Mapping[str, str | None]) -> int:
        return notice_files(self.view, self.author, hashes, {}) if self.on_default_branch and hashes else 0

    def _with_scan(self, entry: FileEntry, file: ScannedFile, now: str) -> FileEntry:
        return entry.with_text({name: getattr(file, name) for name in TEXT_FIELDS}, Origin()).replace(
            gone=False,
            hash=file.hash,
            scanner=self.scanner,
            tree=self.tree,
            branch_only=not self.on_default_branch,
            symbols=[Symbol(*fields) for fields in file.symbols],
            passages=file.passages,
            changed_at=_changed_at(entry, file, now),
            commits=_joined(list(map(Commit._make, file.commits)), entry.commits),
        )


def _changed_at(entry: FileEntry, file: ScannedFile, now: str) -> str | None:
    """New content with no newer commit is an edit that has yet to be committed."""
    dated = min(clock.timestamp(file.changed_seconds), now) if file.changed_seconds else None
    if dated and dated > (entry.changed_at or ""):
        return dated
    return now if entry.hash not in (None, file.hash) else entry.changed_at


def _joined(scanned: list[Commit], known: list[Commit]) -> list[Commit]:
    """A shallow clone sees only the end of a file's history."""
    older = [commit for commit in known if not scanned or commit.seconds < scanned[-1].seconds]
    return list(_with_reverts([*scanned, *older][: limits.FILE_COMMITS]))


def _with_reverts(commits: list[Commit]) -> Iterator[Commit]:
    """By their subjects, which is all that a squashed revert or a shallow clone has to go by."""
    undone: set[str] = set()
    for commit in commits:
        if (subject := commit.subject.removeprefix(REVERTED).partition(" (#")[0]) in undone:
            undone.remove(subject)
            commit = commit.as_reverted()
        elif found := _REVERT.match(commit.subject):
            undone.add(found[1].partition(" (#")[0])
        yield commit


def _pruned(tx: Transaction, path: str, entry: FileEntry | None) -> FileEntry | None:
    if entry is None or not (entry.origins or entry.edit_history):
        return None
    return entry.replace(gone=True, scanner=0, symbols=[], passages=[], commits=[], words=None)
