"""Operations that fill the file map from scans, and check it. scanner/ does the scanning."""

import shlex
from collections import defaultdict
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from rlm_core import limits
from rlm_core.access.caller import Caller
from rlm_core.api import index_reports
from rlm_core.api.arguments import Arguments, Cursor, Keywords, Located, Name, Named, Offset, Place
from rlm_core.api.operation import operation
from rlm_core.api.results import files as results
from rlm_core.app import App
from rlm_core.errors import InvalidInput, NotConfigured
from rlm_core.filemap.file_map import FileMap, Filters, Overtaken, Scan
from rlm_core.filemap.protocol import Revision, ScannedFile, require_format
from rlm_core.projects.aliases import is_absolute
from rlm_core.projects.project import file_path
from rlm_core.projects.view import ProjectView
from rlm_core.redaction import redact
from rlm_core.text import Json, shorten

_Globs = Annotated[list[Name], Field(max_length=limits.KEYWORDS)]
_DETAILED_PATHS = 120


class IndexCodebase(Arguments):
    project_name: Name | None = Field(None, description="Default: the folder's project")
    directory_path: Place = Field(min_length=1, description="Absolute path")
    file_patterns: _Globs = Field([], description="Globs. Default: all text files")
    exclude_patterns: _Globs = Field([], description="Globs, beside .gitignore, vendor/ and dist/")
    max_files: int | None = Field(None, ge=1, le=limits.PROJECT_FILES)
    read_content: bool = Field(False, description="Also have the server's model describe the files")


@operation("writer", "files", scan="index")
def rlm_index_codebase(app: App, caller: Caller, args: IndexCodebase) -> results.Indexed | results.NotIndexed:
    """Map a codebase so that rlm_query can find its files. Repeat after pulling or big changes: only changed
    files are read, renames are followed and written descriptions are kept."""
    command = ["rlm", "index"]
    command += [f"--project={args.project_name}"] if args.project_name else []
    command += [f"--include={glob}" for glob in args.file_patterns]
    command += [f"--exclude={glob}" for glob in args.exclude_patterns]
    command += [f"--max-files={args.max_files}"] if args.max_files else []
    command += ["--describe"] if args.read_content else []
    command += ["--", args.directory_path] if args.directory_path[0] == "-" else [args.directory_path]
    return {
        "success": False,
        "message": f"This server can't read your disk. Run this where the code is: {shlex.join(command)}",
        "command": shlex.join(command),
        "directory": args.directory_path,
        "hint": "Set RLM_URL to this server's address, and RLM_TOKEN to your token if it takes one.",
    }


def _readable(scan_format: int) -> int:
    require_format(scan_format)
    return scan_format


def _in_the_tree(path: str) -> str:
    if file_path(path) != path or is_absolute(path) or path.split("/")[0] == "..":
        raise InvalidInput(
            f"{shorten(path, 80)!r} is not a plain path inside the project.", "Scan with `rlm index`."
        )
    return path


_Format = Annotated[int, AfterValidator(_readable)]
_Path = Annotated[Place, AfterValidator(_in_the_tree)]


class ScanState(Located):
    format: _Format
    after: Cursor | None = None


@operation("reader")
def get_scan_state(app: App, caller: Caller, args: ScanState) -> Json:
    """A page of what the map knows of each file, so that a scan sends only what differs."""
    state: Json = {"has_model": bool(app.settings.model)}
    if (view := app.projects.find(caller, args.locator)) is None:
        return state | {"project_id": None, "files": {}, "next": None}
    state["seq"] = view.head.seq
    files, following = app.file_map.scan_state(view, args.after)
    if args.after is None:
        state |= {"folders": view.project.folders(caller.member), "remotes": view.project.values("remote")}
        state["revisions"] = {tree: noted.model_dump() for tree, noted in FileMap.revisions(view).items()}
    return state | {"project_id": view.id, "files": files, "next": following}


@operation("writer")
def begin_scan(app: App, caller: Caller, args: Located) -> Json:
    """Create the project of a scan, or tie it to the scan's folder and remote."""
    view, created = app.projects.ensure(caller, args.locator, by_name=True)
    reply = {"project_id": view.id, "name": view.project.name}
    if created and caller.on_team and not (args.remote_url or args.project_name):
        reply["message"] = "Its folder finds this project only for you: teammates must pass its name."
    return reply


class _OfScan(Named):
    format: _Format


class ClaimScan(_OfScan):
    tree: Name
    revision: Revision
    # The tree's commit and the `seq` that `get_scan_state` gave.
    seen: Name | None = None
    seq: Offset


@operation("writer")
def claim_scan(app: App, caller: Caller, args: ClaimScan) -> Json:
    """Move the map to a scan's commit, which stops scans of others. Unless `is_current`, read it again."""
    view = app.projects.open(caller, args.locator)
    claimed = FileMap.claim_revision(view, caller.member, args.tree, args.revision, args.seen)
    return {"is_current": claimed and not FileMap.changed_since(view, args.seq)}


class PutScan(_OfScan):
    # By tree, the commit that the map must still be at.
    revisions: dict[Name, Name] = Field({}, max_length=limits.KEYWORDS)
    scanner: int = Field(ge=1, le=10**6)
    tree: Name
    on_default_branch: bool
    renames: dict[Place, _Path] = Field({}, max_length=limits.SCAN_BATCH_FILES)
    files: list[ScannedFile] = Field([], max_length=limits.SCAN_BATCH_FILES)
    deleted: list[Place] = Field([], max_length=limits.SCAN_BATCH_FILES)
    skipped: list[Place] = Field([], max_length=limits.SCAN_BATCH_FILES)


@operation("writer")
def put_scan(app: App, caller: Caller, args: PutScan) -> Json:
    """One batch of a scan."""
    view = app.projects.open(caller, args.locator)
    for file in args.files:
        _in_the_tree(file.path)
    scan = Scan(view, caller.member, args.tree, args.on_default_branch, args.scanner, args.revisions)
    try:
        stale = scan.take(args.renames, args.files, args.deleted, args.skipped)
    except Overtaken:
        return {"stale_memories": 0, "overtaken": True}
    # With a queue, a worker builds the index.
    if not app.settings.queue_url:
        FileMap.index_batch(view, len(args.files))
    return {"stale_memories": stale}


class DescribeScan(_OfScan):
    excerpts: dict[_Path, Annotated[str, Field(max_length=limits.EXCERPT_CHARS)]] = Field(
        max_length=limits.SCAN_BATCH_EXCERPTS
    )


@operation("writer", idempotent=False)
def describe_scan(app: App, caller: Caller, args: DescribeScan) -> Json:
    """Have the model describe files from their first lines, in the background."""
    view = app.projects.open(caller, args.locator)
    if not app.settings.model:
        raise NotConfigured("Describing files needs a model.", "Set RLM_MODEL on the server.")
    app.assistant.describe_files(caller, view, {path: redact(text) for path, text in args.excerpts.items()})
    return {"queued": len(args.excerpts)}


class FinishScan(_OfScan):
    changes: Offset
    # From a scan of format 1, which has no `claim_scan`.
    tree: Name | None = None
    revision: Revision | None = None


@operation("writer")
def finish_scan(app: App, caller: Caller, args: FinishScan) -> Json:
    """Note that a scan is complete."""
    view = app.projects.open(caller, args.locator)
    if args.tree and args.revision:
        FileMap.note_revision(view, caller.member, args.tree, args.revision)
    summary = f"The file map holds {index_reports.files(view.head.totals.get('files', 0))}."
    memory_id = app.memories.record_index_run(caller, view, summary)
    app.file_map.after_writing(view, args.changes)
    return {"memory_id": memory_id}


class VerifyIndex(Located):
    expected_features: Keywords = Field([])
    report_format: Literal["summary", "detailed"] = "summary"


@operation("reader", "files", scan="verify")
def rlm_verify_index(app: App, caller: Caller, args: VerifyIndex) -> results.Verified:
    """Report gaps in the file map: files missing, new or changed on disk, and expected features not found."""
    view = app.projects.open(caller, args.locator)
    total = view.head.totals.get("files", 0)
    report: results.Verified = {
        "success": True,
        "files_indexed": total,
        "confirmation_prompt": "Is anything missing?",
    }
    if not total:
        return report | {"message": "The map is empty. Call rlm_index_codebase, or run `rlm index`."}
    extensions, types, areas = (
        FileMap.label_counts(view, name, Filters()) for name in ("extension", "type", "area")
    )
    unfound = [feature for feature in args.expected_features if not FileMap.mentions(view, feature)]
    gaps = [f"No file mentions the expected feature {feature!r}." for feature in unfound]
    gaps += [] if "test" in types else ["No test files are in the map."]
    # The folder is filled in by a client that has it.
    report |= {"potential_gaps": gaps, "compared_with": None}
    if args.report_format == "detailed":
        report["files_by_extension"] = index_reports.commonest(extensions)
        return report | _details(app, view, types, areas)
    return report | {
        "top_extensions": [
            {"extension": name, "count": count} for name, count in list(extensions.items())[:5]
        ],
        "feature_areas": list(areas)[:40],
        "component_types": list(types)[:40],
        "_verification_required": "Fill any gaps with rlm_index_codebase.",
    }


def _details(app: App, view: ProjectView, types: dict[str, int], areas: dict[str, int]) -> results.Verified:
    by_type, by_area = defaultdict(list), defaultdict(list)
    entries = app.file_map.top_files(view, _DETAILED_PATHS)
    for entry in entries:
        by_type[entry.component_type].append(entry.path)
        by_area[entry.feature_area].append(entry.path)
    details: results.Verified = {
        "files_by_component_type": dict(by_type),
        "files_by_feature_area": dict(by_area),
        "sample_files": [entry.path for entry in entries[:20]],
        "_instructions": "Correct descriptions, types and areas with rlm_manage_sitemap.",
    }
    if len(entries) < view.head.totals["files"]:
        details["component_types"] = index_reports.commonest(types)
        details["feature_areas"] = index_reports.commonest(areas)
        details["message"] = f"The lists hold the {len(entries)} main files; the counts cover all."
    return details
