"""Tools that record work on files, and correct the map."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from pydantic import Field, model_validator

from rlm_core import limits
from rlm_core.access.caller import Caller
from rlm_core.api import file_formats, formats
from rlm_core.api.arguments import (
    Arguments,
    Keywords,
    Located,
    Name,
    OptionalCheckout,
    Paths,
    Place,
    Query,
    Summary,
)
from rlm_core.api.operation import operation
from rlm_core.api.project_lookup import NamedFiles, project_to_write
from rlm_core.app import App
from rlm_core.errors import InvalidInput, LimitExceeded, NotFound
from rlm_core.filemap import edits
from rlm_core.filemap.edits import FileChange
from rlm_core.filemap.entry import FileEntry
from rlm_core.memory.memories import Draft
from rlm_core.memory.model import Memory
from rlm_core.projects.view import ProjectView
from rlm_core.redaction import Redactor
from rlm_core.search.words import count_words, is_stop_word
from rlm_core.text import Json, shorten

_DERIVED_KEYWORDS = 15


class Described(Arguments):
    path: Place
    description: str = Field(max_length=limits.SUMMARY_CHARS)


class CreateMemory(Located):
    user_prompt: Query
    changes_summary: Summary
    files_modified: Paths
    keywords: Keywords = Field([])
    file_descriptions: list[Described] = Field([], max_length=limits.MEMORY_FILES)
    checkout: OptionalCheckout = None

    @property
    def named_files(self) -> list[str]:
        return self.files_modified


@operation("writer", "files")
def rlm_create_memory(app: App, caller: Caller, args: CreateMemory) -> Json:
    """Record finished work with one summary for all its files, and optionally describe those files."""
    work = _Work(app, caller, args, "rlm_create_memory")
    changes = {path: FileChange(path, args.changes_summary) for path in work.files.paths(args.files_modified)}
    for file in args.file_descriptions:
        path = work.files.path(file.path)
        changes[path] = changes.get(path, FileChange(path, None))._replace(description=file.description)
    keywords = args.keywords or work.keywords([], args.user_prompt, args.changes_summary)
    memory, entries = work.record(args.user_prompt, args.changes_summary, keywords, list(changes.values()))
    reply = {"id": memory.id, "project_name": work.view.project.name, "files_updated_in_map": list(entries)}
    return work.reply | reply


class Modified(Arguments):
    path: Place
    change_type: Literal["created", "modified", "deleted"]
    change_summary: str = Field(max_length=limits.SUMMARY_CHARS)

    @model_validator(mode="before")
    @classmethod
    def _from_a_path(cls, given: object) -> object:
        """rlm_create_memory takes plain paths under the same name, so models send them here too."""
        is_path = isinstance(given, str) and not given.lstrip().startswith("{")
        return {"path": given, "change_type": "modified", "change_summary": ""} if is_path else given


class SmartMemory(Located):
    user_prompt: Query = Field(description="The request, in the user's words")
    changes_context: Summary = Field(description="What was done and why")
    files_modified: list[Modified] = Field(max_length=limits.MEMORY_FILES)
    new_features: Keywords = Field([])
    affected_areas: Keywords = Field([])
    checkout: OptionalCheckout = None

    @property
    def named_files(self) -> list[str]:
        return [file.path for file in self.files_modified]


@operation("writer", "files")
def rlm_smart_memory(app: App, caller: Caller, args: SmartMemory) -> Json:
    """Call after finishing a task. Records the request and each file's change, so that anyone's next similar
    request finds those files."""
    work = _Work(app, caller, args, "rlm_smart_memory")
    changes = [
        FileChange(
            work.files.path(file.path),
            file.change_summary or args.changes_context,
            file.change_type == "deleted",
        )
        for file in args.files_modified
    ]
    areas, features = work.redactor.within([args.affected_areas, args.new_features])
    keywords = work.keywords([*areas, *features], args.user_prompt, args.changes_context)
    area = areas[0] if len(areas) == 1 else ""
    memory, entries = work.record(args.user_prompt, args.changes_context, keywords, changes, area)
    shown = {"path", "component_type", "feature_area"}
    return work.reply | {
        "memory_id": memory.id,
        "ai_powered": False,
        "files_updated": [entry.model_dump(include=shown) for entry in entries.values()],
        "files_removed_from_map": [path for path in memory.paths if path not in entries],
        "new_features_tracked": features,
        "affected_areas": areas,
        "_confirmation": "Recorded.",
    }


class _Work:
    """What the two tools that record work share."""

    def __init__(self, app: App, caller: Caller, args: CreateMemory | SmartMemory, source: str) -> None:
        self._app, self._caller, self._source = app, caller, source
        self.view, self.reply = project_to_write(app, caller, args.locator)
        self.files = NamedFiles(app, caller, self.view, args.checkout)
        self.redactor = Redactor()

    def keywords(self, leading: Sequence[str], *texts: str) -> list[str]:
        words = count_words(self.redactor(" \n".join(texts)).replace("[REDACTED]", ""))
        counts: Counter[str] = Counter()
        for word, count in words.items():
            if 2 < len(word) <= 40 and not word.isdigit() and not is_stop_word(word):
                counts[word.lower()] += count
        derived = (word for word, _ in counts.most_common(_DERIVED_KEYWORDS))
        return list(dict.fromkeys([*leading, *derived]))[:_DERIVED_KEYWORDS]

    def record(
        self, request: str, summary: str, keywords: list[str], changes: list[FileChange], area: str = ""
    ) -> tuple[Memory, dict[str, FileEntry]]:
        app, caller = self._app, self._caller
        paths = list(dict.fromkeys(change.path for change in changes if change.summary is not None))
        own_summaries = [f"{c.path}: {c.summary}" for c in changes if c.summary and c.summary != summary]
        draft = Draft(
            title=shorten(self.redactor(request), 200),
            summary=summary,
            content="\n".join([summary, "", *own_summaries])[: limits.CONTENT_CHARS]
            if own_summaries
            else None,
            request=request,
            keywords=keywords,
            files=paths,
            source=self._source,
        )
        self.redactor.within([change.description for change in changes])
        saved = app.memories.remember(caller, self.view, draft, self.files.hashes(paths))
        # Also for a duplicate: the first call may have failed between the two commits.
        entries = edits.record_work(self.view, caller.member, saved.memory, changes, area)
        if app.settings.model and not saved.duplicate:
            app.assistant.enrich_memory(caller, self.view, saved.memory)
        outcome = "This was already recorded." if saved.duplicate else "Recorded the work."
        self.reply |= {
            "success": True,
            "message": f"{outcome} {self.reply.get('message', '')}".strip(),
            "timestamp": saved.memory.created_at,
            "keywords_extracted": saved.memory.keywords,
            **({"duplicate": True} if saved.duplicate else {}),
            **formats.redactions(list(dict.fromkeys([*saved.redacted, *self.redactor.kinds]))),
            **self.files.warning([change.path for change in changes if change.deleted]),
        }
        return saved.memory, entries


class Updates(Arguments):
    description: Summary | None = None
    keywords: Keywords | None = None
    component_type: Name | None = None
    feature_area: Name | None = None


class MapOperation(Arguments):
    action: Literal["delete", "move", "update"]
    file_path: Place = Field(description="A file; to move or delete, also a folder")
    new_path: Place | None = None
    updates: Updates | None = None


class ManageSitemap(Located):
    operations: list[MapOperation] = Field(min_length=1, max_length=limits.MAP_OPERATIONS)
    checkout: OptionalCheckout = None


@operation("writer", "files", destructive=True, idempotent=False)
def rlm_manage_sitemap(app: App, caller: Caller, args: ManageSitemap) -> Json:
    """Correct the file map (never the disk). History and memories follow a move, and no scan overwrites what
    you write. Operations run in order; each succeeds or fails alone."""
    view = app.projects.open(caller, args.locator)
    files = NamedFiles(app, caller, view, args.checkout)
    redactor = Redactor()
    results = []
    for step in args.operations:
        result: Json = {"action": step.action, "file_path": step.file_path}
        try:
            results.append(result | {"success": True} | _apply(view, caller.member, files, step, redactor))
        except (InvalidInput, LimitExceeded, NotFound) as error:
            results.append(result | {"success": False, "message": str(error)})
    done = sum(result["success"] for result in results)
    counts = {"total_operations": len(results), "successful": done, "failed": len(results) - done}
    return {
        "message": f"{done} of {len(results)} operations succeeded.",
        "project_name": view.project.name,
        "summary": counts | {"sitemap_entries_remaining": view.head.totals.get("files", 0)},
        "results": results,
    } | formats.redactions(redactor.kinds)


def _apply(view: ProjectView, author: str, files: NamedFiles, step: MapOperation, redactor: Redactor) -> Json:
    path = files.path(step.file_path)
    if step.action == "delete":
        return {"message": f"Removed {file_formats.files(edits.remove(view, author, path))} from the map."}
    if step.action == "update":
        edits.update_file(
            view, author, path, redactor.within(step.updates.model_dump()) if step.updates else {}
        )
        return {"message": "Updated."}
    if not step.new_path:
        raise InvalidInput("A move needs new_path.")
    new_path = files.path(step.new_path)
    moved = edits.move(view, author, path, new_path)
    return {"message": f"Moved {file_formats.files(moved)}.", "new_path": new_path}
