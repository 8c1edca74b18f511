"""Takes scans into the map. Every step can be repeated, so a rerun finishes an interrupted one."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from rlm_core import clock, limits
from rlm_core.changelog.transaction import Transaction
from rlm_core.filemap import edits, records
from rlm_core.filemap.entry import FILES, REVERTED, SCANS, TEXT_FIELDS, Commit, FileEntry, Origin, Symbol
from rlm_core.filemap.protocol import SCANNER_VERSION, KnownFile, Revision, ScannedFile
from rlm_core.filemap.word_store import WordStore
from rlm_core.memory.staleness import notice_files
from rlm_core.projects.view import ProjectView
from rlm_core.text import Json

_PAGE_ENTRIES = 2000
_REVERT = re.compile(r'Revert "(.+)"')


def note_revision(view: ProjectView, author: str, tree: str, revision: Revision) -> None:
    def plan(tx: Transaction) -> None:
        if tx.get(SCANS, tree) != revision.model_dump():
            tx.put(SCANS, tree, revision.model_dump())

    view.commit(author, plan)


def known_files(view: ProjectView, after: str | None) -> tuple[dict[str, KnownFile], str | None]:
    """A page of the map, and the `after` of the next one."""
    page = {path: _known(data) for path, data in view.range(FILES, after=after, limit=_PAGE_ENTRIES)}
    return page, next(reversed(page)) if len(page) == _PAGE_ENTRIES else None


def _known(data: Json) -> KnownFile:
    # From the raw record: validating every symbol of every file would be most of an unchanged scan.
    origin = data.get("origins", {}).get("description", {})
    return KnownFile(
        hash=data.get("hash"),
        scanner=data.get("scanner", 0),
        last_commit_seconds=data["commits"][0][0] if "commits" in data else 0,
        tree=data.get("tree", ""),
        branch_only=data.get("branch_only", False),
        gone=data.get("gone", False),
        described=origin.get("writer") == "person" or origin.get("hash", "") == data.get("hash"),
        component_type=data.get("component_type", ""),
        feature_area=data.get("feature_area", ""),
    )


@dataclass(frozen=True)
class Scan:
    """Memories are marked before the map is changed, since a rerun sends only what the map lacks."""

    view: ProjectView
    author: str
    tree: str
    on_default_branch: bool
    scanner: int = SCANNER_VERSION

    def rename(self, renames: Mapping[str, str]) -> None:
        if self.on_default_branch and renames:
            edits.move_files(self.view, self.author, renames)

    def put(self, files: Sequence[ScannedFile]) -> int:
        """Returns how many memories became stale."""
        scanned = {file.path: file for file in files}
        stale = self._notice({path: file.hash for path, file in scanned.items()})
        words = {
            path: file.model_dump(include={"words", "in_passages"}, exclude_defaults=True)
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

        records.change_each(self.view, self.author, scanned, change)
        return stale

    def prune(self, deleted: Sequence[str], skipped: Sequence[str]) -> int:
        """`skipped` files still exist, so the memories about them stand."""
        if not self.on_default_branch:
            return 0
        # A file that only a branch has was never here to be deleted.
        unmerged = {path for path, entry in records.load(self.view, deleted).items() if entry.branch_only}
        stale = self._notice(dict.fromkeys(path for path in deleted if path not in unmerged))
        records.change_each(self.view, self.author, [*deleted, *skipped], _pruned)
        return stale

    def _notice(self, hashes: Mapping[str, str | None]) -> int:
        return notice_files(self.view, self.author, hashes, {}) if self.on_default_branch and hashes else 0

    def _with_scan(self, entry: FileEntry, file: ScannedFile, now: str) -> FileEntry:
        return entry.with_text({field: getattr(file, field) for field in TEXT_FIELDS}, Origin()).replace(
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
