"""Sends the server what differs, in batches that fit a request and are safe to repeat."""

from collections import Counter
from collections.abc import Iterable, Iterator

from pydantic_core import to_json

from rlm_core import limits
from rlm_core.api import index_reports
from rlm_core.batches import batched, packed
from rlm_core.filemap.classify import wrapper_folders
from rlm_core.filemap.protocol import SCAN_FORMAT, SCANNER_VERSION
from rlm_core.scanner import history
from rlm_core.scanner.anchors.notes import fetch_notes
from rlm_core.scanner.anchors.scan import check_notes
from rlm_core.scanner.branch_status import BranchStatus, is_detached
from rlm_core.scanner.disk import Call, Progress
from rlm_core.scanner.extract import excerpt
from rlm_core.scanner.tree_diff import TreeDiff, tree_id
from rlm_core.scanner.workers import scan_files
from rlm_core.text import Json

_BATCH_BYTES = limits.REQUEST_BYTES * 3 // 4
_STALE_NOTES_SHOWN = 10


class _Overtaken(Exception):
    """A scan of a newer commit has begun."""


class ScanUpload:
    def __init__(
        self, call: Call, project_id: str, diff: TreeDiff, branch: BranchStatus, progress: Progress
    ) -> None:
        self._call = call
        self._diff = diff
        self._progress = progress
        self.branch = branch
        self._target = {"project_name": project_id, "format": SCAN_FORMAT}
        self._counts = Counter({"added": 0, "updated": 0, "renamed": 0, "removed": 0})
        self._stale_memories = 0
        self._stale_notes: list[Json] = []
        self._foreign = 0
        known = ((path, diff.known.get(path)) for path in diff.hashes)
        # The component type and feature area of each file that is in the map.
        self.labels = {
            path: (was.component_type, was.feature_area) for path, was in known if was and not was.gone
        }

    @property
    def _is_default(self) -> bool:
        return self.branch.on_default_branch and not self.branch.is_outdated

    def claim(self, seq: int) -> bool:
        """False if the map has changed since its log was at `seq`."""
        claim = self.branch.claim
        return not claim or bool(self._call("claim_scan", self._target | claim | {"seq": seq})["is_current"])

    def send_changes(self, rescan: bool) -> None:
        try:
            if not self.branch.is_outdated:
                self._send_changes(rescan)
        except _Overtaken:
            self.branch = self.branch._replace(is_outdated=True)

    def _send_changes(self, rescan: bool) -> None:
        """Renames first, so that history is at the new path; pruning last, so a broken run loses nothing."""
        diff = self._diff
        past = history.read_history(diff.checkout)
        absent = diff.absent() if self._is_default else []
        renames = diff.renames(absent, past.renames)
        own = diff.own_trees(renames)
        renames = {old: new for old, new in renames.items() if diff.known[old].tree in own}
        for pairs in batched(renames.items(), limits.SCAN_BATCH_FILES):
            self._put(renames=dict(pairs))
        self._counts["renamed"] = len(renames)
        moved = set(renames.values())
        due = [path for path in diff.hashes if path in moved or self._is_due(path, past, rescan)]
        if self._is_default:
            self._check_notes(due, absent, own, past.renames | renames)
        self._send_files(due, past, moved)
        if self._is_default:
            self._prune("deleted", [path for path in absent if path not in renames], own)
            self._prune("skipped", diff.now_skipped(), own)
        self._raise_if_overtaken()

    def _raise_if_overtaken(self) -> None:
        """Before notes and documents are sent, whose operations don't check it themselves."""
        if self.branch.revisions:
            self._put()

    def _check_notes(self, due: list[str], absent: list[str], own: set[str], renames: dict[str, str]) -> None:
        known, project = self._diff.known, {"project_name": self._target["project_name"]}
        # An entry that is gone and has no scanner version was pruned by an earlier scan.
        left = (path for path in absent if known[path].scanner or not known[path].gone)
        deleted = {path for path in left if known[path].tree in own and not known[path].branch_only}
        if notes := fetch_notes(self._call, project, [*due, *deleted], due=True):
            self._raise_if_overtaken()
            self._stale_notes = check_notes(self._call, project, notes, self._diff, deleted, renames)
            self._stale_memories += len(self._stale_notes)

    def _is_due(self, path: str, past: history.History, rescan: bool) -> bool:
        if (known := self._diff.known.get(path)) is None or known.gone:
            return True
        if not self._is_default and known.hash and not known.branch_only:
            return False
        newest = past.commits[path][0].seconds if past.commits.get(path) else 0
        is_current = known.is_current(self._diff.hashes[path])
        is_merged = known.branch_only and self._is_default
        return rescan or not is_current or is_merged or newest > known.last_commit_seconds

    def _send_files(self, paths: list[str], past: history.History, moved: set[str]) -> None:
        sent = 0
        for batch in _batches(self._scans(paths, past)):
            self._put(files=batch)
            for file in batch:
                known = self._diff.known.get(file["path"])
                if file["path"] not in moved:
                    self._counts["updated" if known and not known.gone else "added"] += 1
                self.labels[file["path"]] = (file["component_type"], file["feature_area"])
            sent += len(batch)
            self._progress("Indexing files", sent, len(paths))

    def _scans(self, paths: list[str], past: history.History) -> Iterator[Json]:
        found = self._diff.found
        files = [(path, found.files[path]) for path in paths]
        wrappers = wrapper_folders({*self._diff.hashes, *self._diff.known}) if files else ()
        changed = history.change_times(self._diff.checkout, past, dict(files))
        for scan in scan_files(files, wrappers):
            # The file may have changed since it was hashed.
            if "skipped" in scan:
                found.skipped[scan["path"]] = scan["skipped"]
            else:
                yield scan | {
                    "commits": past.commits.get(scan["path"], []),
                    "changed_seconds": changed.get(scan["path"], 0),
                }

    def _prune(self, how: str, paths: list[str], own: set[str]) -> None:
        known = self._diff.known
        # A gone entry with a scanner version was deleted through the API: its memories are not marked yet.
        pending = [path for path in paths if not known[path].gone or known[path].scanner]
        prunable = [path for path in pending if known[path].tree in own]
        self._foreign += len(pending) - len(prunable)
        self._counts["removed"] += sum(not known[path].gone for path in prunable)
        for batch in batched(prunable, limits.SCAN_BATCH_FILES):
            self._put(**{how: batch})

    def _put(self, **batch: object) -> None:
        about: Json = {"tree": tree_id(self._diff.checkout), "on_default_branch": self._is_default}
        about |= {"scanner": SCANNER_VERSION, "revisions": dict(self.branch.revisions)}
        reply = self._call("put_scan", self._target | about | batch)
        if reply.get("overtaken"):
            raise _Overtaken
        self._stale_memories += reply["stale_memories"]

    def send_excerpts(self) -> int:
        known, hashes = self._diff.known, self._diff.hashes
        done = {path for path, was in known.items() if was.described and was.hash == hashes.get(path)}
        if not self._is_default:
            done |= {path for path, was in known.items() if was.hash not in (None, hashes.get(path))}
        due = (path for path in self.labels if path not in done)
        excerpts = ((path, text) for path in due if (text := excerpt(path, self._diff.found.files[path])))
        sent = 0
        for batch in batched(excerpts, limits.SCAN_BATCH_EXCERPTS):
            self._call("describe_scan", self._target | {"excerpts": dict(batch)})
            sent += len(batch)
        return sent

    def finish(self) -> Json:
        diff = self._diff
        totals = {"changes": self._counts.total()}
        unreadable = [path for path, reason in diff.found.skipped.items() if reason == "unreadable"]
        outcome = {
            "memory_id": self._call("finish_scan", self._target | totals)["memory_id"],
            "changes": dict(self._counts),
            "stale_memories": self._stale_memories,
            "skipped": diff.found.skipped_by_reason(),
            "truncated": diff.truncated,
        }
        if self._stale_notes:
            outcome["stale_notes"] = self._stale_notes[:_STALE_NOTES_SHOWN]
        if diff.truncated:
            outcome["truncation_warning"] = f"Stopped at {len(diff.hashes):,} files. Raise or omit max_files."
        if unreadable:
            outcome["errors"] = [f"Can't read {path}" for path in unreadable[:20]]
        return outcome

    def notes(self, name: str, lacks_model: bool) -> Iterator[str]:
        if self.branch.is_outdated:
            yield (
                f"The map of {name!r} is from a newer commit than this checkout, so it was left as it is. "
                "Pull first, or run `rlm index --force` to take it back."
            )
            return
        yield f"Indexed {index_reports.files(len(self.labels))} in {name!r}."
        if not self._is_default:
            yield "This is not the default branch, so files were only added."
            if is_detached(self._diff.checkout):
                yield "If this commit is the head of that branch, run `rlm index --default-branch`."
        if self._foreign:
            yield f"Kept {self._foreign:,} files that were indexed from another folder or repository."
        if lacks_model:
            yield "No model is set (RLM_MODEL), so descriptions come from the files' own comments."


def _batches(files: Iterable[Json]) -> Iterator[list[Json]]:
    # The same count as `json_bytes`, which takes three times as long over a file's words.
    return packed(files, limits.SCAN_BATCH_FILES, lambda file: len(to_json(file)) + 1, _BATCH_BYTES)
