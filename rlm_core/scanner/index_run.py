"""Indexing and verifying, on the side that has the disk. The server gets scans, never files."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rlm_core import limits
from rlm_core.api import index_reports
from rlm_core.api.arguments import Located
from rlm_core.api.operations.scans import IndexCodebase, VerifyIndex
from rlm_core.errors import InvalidInput
from rlm_core.scanner.branch_status import branch_status
from rlm_core.scanner.disk import Call, Disk, Progress
from rlm_core.scanner.documents.sync import describe_documents, sync_documents
from rlm_core.scanner.repo_root import checkout_to_verify, fetch_map, find_root
from rlm_core.scanner.tree_diff import TreeDiff
from rlm_core.scanner.upload import ScanUpload
from rlm_core.scanner.walk import Scope
from rlm_core.text import Json, shorten

_ROUNDS = 3


def _index(call: Call, disk: Disk, args: IndexCodebase, arguments: Json, progress: Progress | None) -> Json:
    if (folder := disk.folder(args.directory_path)) is None:
        with suppress(OSError, ValueError, RuntimeError):
            if disk.allows(Path(args.directory_path)):
                raise _not_a_folder(args.directory_path)
        return call("rlm_index_codebase", arguments)
    return index_folder(call, disk, folder, args.project_name, Options.of(args), progress)


def _not_a_folder(given: str) -> InvalidInput:
    return InvalidInput(f"{shorten(given, 200)!r} is not a folder on this disk.", "Give the codebase's path.")


@dataclass(frozen=True)
class Options:
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    max_files: int = limits.PROJECT_FILES
    describe: bool = False
    rescan: bool = False
    force: bool = False
    default_branch: bool = False
    # None keeps what the last run chose.
    documents: bool | None = None

    @classmethod
    def of(cls, args: IndexCodebase) -> "Options":
        include, exclude = tuple(args.file_patterns), tuple(args.exclude_patterns)
        return cls(include, exclude, args.max_files or limits.PROJECT_FILES, args.read_content)


def index_folder(
    call: Call, disk: Disk, folder: Path, name: str | None, options: Options, progress: Progress | None
) -> Json:
    """Without a name, into the folder's own project. Nothing is written until the folder has been read."""
    if not (found := disk.folder(str(folder))):
        raise _not_a_folder(str(folder))
    folder = found.resolve()
    # Each further round follows a scan that wrote while this one was reading the map.
    for _ in range(_ROUNDS):
        checkout, mapped = find_root(call, disk, folder, name)
        scope = Scope(checkout.root, folder, options.include, options.exclude)
        diff = TreeDiff.of(checkout, scope, mapped.files, options.max_files, progress)
        if not diff.hashes:
            return index_reports.nothing_matched(str(folder), options.include, diff.found.skipped_by_reason())
        project = call("begin_scan", {"project_name": name} | checkout.locator_arguments())
        branch = branch_status(diff, mapped.revisions, force=options.force, is_default=options.default_branch)
        run = ScanUpload(call, project["project_id"], diff, branch, progress or (lambda *_: None))
        if run.claim(mapped.seq):
            break
    run.send_changes(options.rescan)
    described = run.send_excerpts() if options.describe and mapped.has_model else 0
    kept = {"folder": scope.prefix, "include": [*options.include], "exclude": [*options.exclude]}
    kept_options = kept | {"max_files": options.max_files, "documents": options.documents}
    documents = sync_documents(call, project["project_id"], diff, run.branch, kept_options)
    outcome = run.finish() | ({"documents": documents} if documents else {})
    notes = [*run.notes(project["name"], options.describe and not mapped.has_model), project.get("message")]
    notes.append(describe_documents(documents))
    return index_reports.index_report(project["name"], str(folder), run.labels, list(filter(None, notes))) | {
        "project_id": project["project_id"],
        "files_scanned": len(diff.hashes) + len(diff.found.skipped),
        "ai_descriptions": bool(described),
        **outcome,
    }


def _verify(call: Call, disk: Disk, args: VerifyIndex, arguments: Json, progress: Progress | None) -> Json:
    report = call("rlm_verify_index", arguments)
    if not report["files_indexed"]:
        return report
    mapped = fetch_map(call, {name: arguments.get(name) for name in Located.model_fields})
    if (checkout := checkout_to_verify(disk, mapped, args.needs.folder)) is None:
        return report
    live = {path: known for path, known in mapped.files.items() if not known.gone}
    if not checkout.root.is_dir():
        return index_reports.with_disk_gaps(report, str(checkout.root), list(live), [], [])
    diff = TreeDiff.of(checkout, Scope(checkout.root, checkout.root), live, progress=progress)
    branch = branch_status(diff, mapped.revisions)
    if not branch.on_default_branch:
        report["note"] = "This is not the default branch, so indexing it would only add files."
    elif branch.is_outdated:
        report["note"] = "The map is from a newer commit than this checkout. Pull before you compare them."
    return index_reports.with_disk_gaps(
        report, str(checkout.root), diff.absent(), diff.unmapped(), diff.changed()
    )


# What an operation's `scan` names. Each takes the parsed arguments, and those to send.
SCANS: dict[str, Callable[..., Json]] = {"index": _index, "verify": _verify}
