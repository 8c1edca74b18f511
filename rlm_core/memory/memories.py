"""Writing, revising, linking and forgetting memories."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from rlm_core.access.caller import Caller
from rlm_core.access.log_ids import is_personal
from rlm_core.changelog.collection import Collection
from rlm_core.changelog.transaction import Transaction
from rlm_core.errors import Conflict, InvalidInput, NotFound, RlmError
from rlm_core.memory import branches, records, reversals, vectors
from rlm_core.memory.erasure import erase
from rlm_core.memory.index_fields import INDEXER, has_type, tagged
from rlm_core.memory.lifecycle import set_link, set_status
from rlm_core.memory.lost import replace_if_lost
from rlm_core.memory.model import (
    INDEX_RUN_TITLE,
    MEMORIES,
    VERSIONS,
    AtomicType,
    Kind,
    Memory,
    Relation,
    default_importance,
    index_run_id,
    new_id,
    version_id,
)
from rlm_core.memory.seen_files import NOTHING_SEEN, SeenFiles
from rlm_core.projects.project import GLOBAL_ID
from rlm_core.projects.registry import Projects
from rlm_core.projects.view import ProjectView
from rlm_core.redaction import Redactor
from rlm_core.storage.port import RecordStore
from rlm_core.text import Json, shorten

# Removes what other subjects derived from a memory that is being purged. The string is the author.
EraseTraces = Callable[[ProjectView, str, Memory], object]


@dataclass(frozen=True)
class Draft:
    title: str
    summary: str
    kind: Kind = "note"
    memory_type: AtomicType = "fact"
    content: str | None = None
    request: str | None = None
    keywords: list[str] = field(default_factory=list)
    # Already in their one spelling.
    files: list[str] = field(default_factory=list)
    importance: float | None = None
    source: str | None = None
    task_id: str | None = None
    supersedes: str | None = None


class Remembered(NamedTuple):
    memory: Memory
    duplicate: bool
    similar: list[Memory]
    redacted: list[str]


class Memories:
    def __init__(
        self,
        store: RecordStore,
        projects: Projects,
        collections: Sequence[Collection],
        erase_traces: EraseTraces,
    ) -> None:
        self._collections = collections
        self._store = store
        self._projects = projects
        self._erase_traces = erase_traces

    def remember(
        self, caller: Caller, view: ProjectView, draft: Draft, seen: SeenFiles = NOTHING_SEEN
    ) -> Remembered:
        """Store it, unless an active memory says exactly the same."""
        redactor = Redactor()
        fields = dict(vars(draft))
        older_id = fields.pop("supersedes")
        fields |= redactor.within({name: fields[name] for name in _USER_TEXT})
        files = seen.new_refs(draft.files, watched=draft.kind == "note")
        fields |= {
            "id": new_id(draft.memory_type),
            "files": files,
            "origin": seen.origin,
            "branch": seen.branch,
        }
        if draft.importance is None:
            fields["importance"] = default_importance(draft.memory_type)
        unsaved = Memory(author="", updated_by="", created_at="", updated_at="", **fields)
        fingerprint, embedded = unsaved.fingerprint, vectors.embed(view, [unsaved])

        def plan(tx: Transaction) -> tuple[Memory, bool]:
            require_task(view, draft.task_id)
            with view.index(INDEXER) as index:
                alike = tagged(index, f"says:{fingerprint}")
            tx.prefetch((MEMORIES, id) for id in [*alike, *filter(None, [older_id])])
            same = branches.same_note(records.load_many(tx, alike), caller.member, seen.branch)
            memory = same or records.create(tx, **fields)
            if embedded and not same:
                embedded[0].put(tx)
            # Saying it again is saying that it holds where the writer is, for the files as they are now.
            if memory.branch and not seen.branch:
                memory = branches.mark_merged(tx, memory)
            if same and memory.stale_files:
                memory = records.revise(tx, memory, {"files": seen.confirmed_refs(memory)})
            if older_id and older_id != memory.id:
                branches.supersede(tx, memory.id, older_id)
            return records.load(tx, memory.id), bool(same)

        memory, duplicate = view.commit(caller.member, plan)
        # A writer who says what this replaces has looked already.
        similar = [] if duplicate or older_id or draft.kind != "note" else _compare(view, caller, memory)
        return Remembered(memory, duplicate, similar, redactor.kinds)

    def record_index_run(self, caller: Caller, view: ProjectView, summary: str) -> str:
        """The tool promises a memory's id. A project has one such record, which no search shows."""
        memory_id = index_run_id(view.id)

        def plan(tx: Transaction) -> None:
            if not (found := records.load_many(tx, [memory_id])):
                fields = {"memory_type": "fact", "title": INDEX_RUN_TITLE, "source": "rlm_index_codebase"}
                records.create(tx, id=memory_id, kind="system", summary=summary, importance=0.1, **fields)
            elif found[0].summary != summary:
                records.replace(tx, found[0], summary=summary, updated_by=tx.author, updated_at=tx.at)

        view.commit(caller.member, plan)
        return memory_id

    def project_of(self, caller: Caller, memory_id: str) -> ProjectView:
        """The project that holds a memory. One that the caller can't see is as good as none."""
        location = self._store.get(records.location_key(memory_id))
        project_id = location.data["project_id"] if location else ""
        if project_id != GLOBAL_ID and not (project_id and caller.sees(project_id)):
            raise records.unknown_memory(memory_id)
        return self._projects.view(project_id)

    def project_for_writing(self, caller: Caller, memory_id: str) -> ProjectView:
        view = self.project_of(caller, memory_id)
        if view.id == GLOBAL_ID:
            caller.require_all_projects("change the global summary")
        return view

    def update(
        self,
        caller: Caller,
        view: ProjectView,
        memory_id: str,
        changes: Json,
        *,
        seen: Callable[[list[str]], SeenFiles] | None,
        version: int | None = None,
    ) -> tuple[Memory, list[str]]:
        """Rewriting a memory, or changing nothing, also confirms it for its files as they are now.

        `seen` looks those up. Without it, the files and their marks stay as they are.
        """
        redactor = Redactor()
        changes = changes | redactor.within({name: changes[name] for name in _USER_TEXT if name in changes})
        confirms = not changes or bool(changes.keys() - {"importance", "status", "memory_type"})

        def plan(tx: Transaction) -> Memory:
            memory = records.load(tx, memory_id)
            if "memory_type" in changes and memory.level != "atomic":
                raise InvalidInput("A summary's type can't be changed.", argument="memory_type")
            wanted = dict(changes)
            if confirms and seen:
                wanted |= _confirmation(tx, memory, changes, seen(changes.get("files", memory.paths)))
            revised = set_status(tx, memory, wanted.pop("status", memory.status), wanted)
            # A resent edit finds its own result, and is no conflict.
            if version not in (None, memory.version) and revised.version != memory.version:
                raise Conflict(
                    f"{memory.updated_by} has changed this memory: it is at "
                    f"version {memory.version}, not {version}.",
                    "Read it again with get_memory_detail, then retry.",
                )
            return revised

        return view.commit(caller.member, plan), redactor.kinds

    def link(self, caller: Caller, from_id: str, to_id: str, relation: Relation, *, remove: bool) -> Memory:
        """Returns the memory that the link starts from."""
        view = self.project_for_writing(caller, from_id)
        if self.project_of(caller, to_id).id != view.id:
            raise InvalidInput(
                "Those memories are in different projects, or only one is personal.",
                "Mention the other's id in the text.",
            )

        def plan(tx: Transaction) -> Memory:
            if relation == "supersedes":
                branches.supersede(tx, from_id, to_id, present=not remove)
            else:
                set_link(tx, from_id, to_id, relation, present=not remove)
            return records.load(tx, from_id)

        return view.commit(caller.member, plan)

    def archive(self, caller: Caller, memory_id: str) -> Memory:
        view = self.project_for_writing(caller, memory_id)
        return view.commit(caller.member, lambda tx: set_status(tx, records.load(tx, memory_id), "archived"))

    def purge(self, caller: Caller, memory_id: str) -> None:
        view = self.project_for_writing(caller, memory_id)
        caller.require("writer" if is_personal(view.id) else "admin")
        replace_if_lost(view, caller.member, memory_id)
        memory = records.load(view, memory_id)
        self._erase_traces(view, caller.member, memory)
        # No digest draws on a personal memory.
        digests = view if is_personal(view.id) else self._projects.global_view()
        erase(self._store, view, digests, caller.member, memory, self._collections)
        # SQLite keeps deleted text in its write-ahead log until this.
        self._store.clear_expired()


_USER_TEXT = ("title", "summary", "content", "request", "keywords", "source")


def _compare(view: ProjectView, caller: Caller, note: Memory) -> list[Memory]:
    similar = []
    # The note is saved, whatever happens here, and the next round of upkeep compares it again.
    with suppress(RlmError):
        similar = reversals.similar_notes(view, note)
        reversals.record_pairs(view, caller.member, note, similar)
    return similar


def earlier_versions(view: ProjectView, memory: Memory, limit: int) -> list[Memory]:
    """Newest first."""
    numbers = range(memory.version - 1, max(memory.version - 1 - limit, 0), -1)
    found = view.get_many(VERSIONS, (version_id(memory.id, number) for number in numbers))
    return [Memory.model_validate(data) for data in found.values()]


def at_version(view: ProjectView, memory: Memory, version: int | None) -> Memory:
    if version in (None, memory.version):
        return memory
    if (data := view.get(VERSIONS, version_id(memory.id, version or 0))) is None:
        raise NotFound(f"This memory has no version {version}. Its versions are 1 to {memory.version}.")
    return Memory.model_validate(data)


def require_task(view: ProjectView, task_id: str | None) -> None:
    if task_id:
        with view.index(INDEXER) as index:
            row = index.row_of.get(task_id)
            if row is None or not has_type(index, "task_summary", slice(row, row + 1))[0]:
                advice = "Use a summary_id from upsert_task_summary, or leave it out."
                raise NotFound(f"No task in this project has the id {shorten(task_id, 60)!r}.", advice)


def _confirmation(tx: Transaction, memory: Memory, changes: Json, seen: SeenFiles) -> Json:
    # Confirmed on the default branch, a branch's memory is the team's, whatever became of its code.
    if memory.branch and seen.on_default_branch and not changes:
        memory = branches.mark_merged(tx, memory)
    reworded = any(changes[name] != getattr(memory, name) for name in _USER_TEXT if name in changes)
    files = seen.confirmed_refs(memory, changes.get("files"), reworded=reworded)
    return {"files": files, "origin": branches.written_again(memory, seen)}
