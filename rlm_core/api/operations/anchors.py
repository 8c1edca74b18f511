"""Operations by which a checkout checks notes against its files. scanner/anchors/ calls them."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from rlm_core import limits
from rlm_core.access.caller import Caller
from rlm_core.access.log_ids import GLOBAL_ID, project_id_of
from rlm_core.api.arguments import Arguments, Located, Name, Named, Place, Version
from rlm_core.api.operation import operation
from rlm_core.api.stale_marks import staleness
from rlm_core.app import App
from rlm_core.batches import batched, packed
from rlm_core.filemap.file_map import FileMap
from rlm_core.memory import records
from rlm_core.memory.anchors import FILE_ANCHORS, TOPIC_CHARS, Anchors, Change
from rlm_core.memory.model import FileRef, Memory
from rlm_core.memory.staleness import Check, apply_checks, ids_to_check
from rlm_core.projects.project import file_path
from rlm_core.projects.view import ProjectView
from rlm_core.text import Json, json_bytes, shorten

PATHS_PER_CALL = 2000
NOTES_PER_CALL = 500
BYTES_PER_CALL = limits.REQUEST_BYTES // 2


class ListAnchoredNotes(Located):
    paths: list[Place] = Field([], max_length=PATHS_PER_CALL)
    # Also those that any scan should look at: not yet checked, or waiting for a merge.
    due: bool = False
    after: Name | None = None


@operation("reader")
def list_anchored_notes(app: App, caller: Caller, args: ListAnchoredNotes) -> Json:
    """A page of the active notes on these files, with their anchors."""
    project = app.projects.open(caller, args.locator)

    def notes() -> Iterator[Json]:
        views = _views(app, caller, project)
        found = sorted(
            ((id, view) for view in views for id in ids_to_check(view, args.paths, due=args.due)),
            key=lambda pair: pair[0],
        )
        for batch in batched((pair for pair in found if pair[0] > (args.after or "")), 100):
            loaded = (records.load_many(view, (id for id, its in batch if its is view)) for view in views)
            yield from map(_anchored, sorted((each for some in loaded for each in some), key=lambda m: m.id))

    pages = packed(notes(), NOTES_PER_CALL, json_bytes, BYTES_PER_CALL)
    page: list[Json] = next(pages, [])
    return {"notes": page, "next": page[-1]["id"] if next(pages, None) else None}


class GetAnchoredNote(Arguments):
    id: Name


@operation("reader")
def get_anchored_note(app: App, caller: Caller, args: GetAnchoredNote) -> Json:
    """One memory as a checkout needs it, to anchor it again."""
    view = app.memories.project_of(caller, args.id)
    memory = records.load(view, args.id)
    return _anchored(memory) | memory.model_dump(include={"files"}) | {"project_id": project_id_of(view.id)}


def _anchored(memory: Memory) -> Json:
    fields = {"id", "kind", "version", "author", "created_at", "branch"} | (
        {"origin"} if memory.branch else set()
    )
    if memory.kind != "note":
        return memory.model_dump(include=fields, exclude_none=True)
    return memory.model_dump(include=fields | {"title", "files"}, exclude_none=True) | {
        "summary": memory.summary[:TOPIC_CHARS],
        "content": (memory.content or "")[:TOPIC_CHARS],
    }


def _views(app: App, caller: Caller, project: ProjectView) -> list[ProjectView]:
    personal = (id for id in app.personal.ids(caller, project.id) if project_id_of(id) != GLOBAL_ID)
    return [project, *map(app.projects.view, personal)]


class CheckedFile(Arguments):
    path: Annotated[Place, AfterValidator(lambda path: file_path(path))]
    hash: Name | None = None
    state: Literal["changed", "gone"] | None = None
    change: Change | None = None
    symbols: Annotated[list[Name], Field(max_length=FILE_ANCHORS)] | None = None
    anchors: Anchors | None = None
    branch_anchors: Anchors | None = None
    checked: Name | None = None
    unmapped: bool | None = None


class NoteCheck(Arguments):
    id: Name
    version: Version
    files: Annotated[list[CheckedFile], Field(max_length=limits.MEMORY_FILES)] | None = None
    merged: bool = False


class PutNoteChecks(Named):
    checks: list[NoteCheck] = Field(max_length=NOTES_PER_CALL)


@operation("writer")
def put_note_checks(app: App, caller: Caller, args: PutNoteChecks) -> Json:
    """What a scan of the default branch found at notes' anchors. Returns the notes that became stale."""
    checks = {
        check.id: Check(
            check.version, [FileRef(**dict(file)) for file in check.files or []] or None, check.merged
        )
        for check in args.checks
    }
    project = app.projects.open(caller, args.locator)
    # First, while the memories still name their branches.
    merged = records.load_many(project, (check.id for check in args.checks if check.merged))
    FileMap.mark_merged(project, caller.member, merged)
    views = _views(app, caller, project)
    stale = [memory for view in views for memory in apply_checks(view, caller.member, checks)]
    return {
        "stale": [{"id": each.id, "title": shorten(each.title, 100), **staleness(each)} for each in stale]
    }
