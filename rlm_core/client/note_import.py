"""Turns stores of plain notes into the lines of an import, by giving them a project, ids and dates."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from rlm_core import limits
from rlm_core.batches import batched
from rlm_core.client.backend import Backend
from rlm_core.errors import InvalidInput, NotFound
from rlm_core.redaction import redact
from rlm_core.scanner.checkout import LocalCheckout, inspect_checkout
from rlm_core.scanner.disk import Disk
from rlm_core.text import Json, shorten, storable
from rlm_core.transfer.lines import Skipped, checked
from rlm_core.transfer.sources.notes import SUMMARY_CHARS, TITLE_CHARS, Note, NoteStore
from rlm_core.transfer.sources.source import Lines, checked_or_skipped


@dataclass(frozen=True)
class NoteImport:
    backend: Backend
    project_name: str | None
    # Then a project that doesn't exist yet is not made.
    dry_run: bool

    def lines(self, stores: Sequence[NoteStore], member: str) -> Lines:
        for store in stores:
            yield from store.skipped
            if store.kind == "claude-memory" and len(stores) > 1 and not store.code_folder:
                yield Skipped(
                    str(store.path), "its repository isn't on this disk: import it alone, with --project"
                )
            elif store.notes:
                yield from self._of_store(store, member)

    def _of_store(self, store: NoteStore, member: str) -> Lines:
        around = inspect_checkout(store.path if store.path.is_dir() else store.path.parent)
        project = self._project(store, around)
        for is_personal in (False, True):
            notes = [note for note in store.notes if note.is_personal == is_personal]
            scope = (project["id"], member if is_personal else "", _identity(store, around, member))
            ids = {note.key: _memory_id(*scope, note.key) for note in notes}
            if notes:
                yield checked(project | ({"personal_of": member} if is_personal else {}))
                created = self._created(project["id"], list(ids.values()))
                yield from (_memory(note, store, ids[note.key], created, member) for note in notes)
                yield from _links(notes, ids)

    def _project(self, store: NoteStore, around: LocalCheckout) -> Json:
        """The one that was named, or that the store is about or lies in, or else the current folder's."""
        locator: Json = {"project_name": self.project_name}
        if not self.project_name:
            # A home folder that is a repository of dotfiles is nobody's project.
            is_inside = around.is_git and around.root != Path.home()
            folder = store.code_folder or (around.root if is_inside else Disk().folder(None))
            if folder is None:
                raise InvalidInput("Say which project:", "run this in its folder, or name it with --project.")
            locator = inspect_checkout(folder).locator_arguments()
        line = {"kind": "project", "id": "new", "name": self.project_name or Path(locator["git_root"]).name}
        try:
            found = self.backend.call("get_project" if self.dry_run else "begin_scan", locator)
        except NotFound:
            if not self.dry_run:
                raise
            return line
        return line | {"id": found["project_id"], "name": found["name"]}

    def _created(self, project_id: str, ids: list[str]) -> dict[str, str]:
        """A memory is known by its id and its time of creation, which only the first import has recorded."""
        pages = batched(ids, limits.TRANSFER_PAGE_LINES) if project_id != "new" else ()
        replies = (
            self.backend.call("find_imported", {"project_id": project_id, "ids": page}) for page in pages
        )
        return {id: at for reply in replies for id, at in reply["created_at"].items()}


def _identity(store: NoteStore, around: LocalCheckout, member: str) -> str:
    """A store in a repository is the same notes for every teammate. Any other store is one member's."""
    if store.kind == "claude-memory":
        return f"{member} {store.path.parent.name}"
    if around.remote_url and around.root != Path.home():
        return store.path.relative_to(around.root).as_posix()
    return f"{member} {store.path}"


def _memory_id(*names: str) -> str:
    return "mem_" + hashlib.sha256(ascii(names).encode()).hexdigest()[:16]


def _memory(note: Note, store: NoteStore, id: str, created: dict[str, str], member: str) -> Json | Skipped:
    # Before they are cut, since half a secret is no longer recognised.
    title, summary = (
        redact(text) if len(text) > TITLE_CHARS else text for text in (note.title, note.summary)
    )
    is_cut = len(summary) > SUMMARY_CHARS
    return checked_or_skipped(
        {
            "kind": "memory",
            "id": id,
            "memory_type": note.memory_type,
            "title": shorten(title, TITLE_CHARS),
            "summary": shorten(summary, SUMMARY_CHARS),
            "content": note.content or (note.summary if is_cut else None),
            "keywords": [shorten(word, limits.NAME_CHARS) for word in note.keywords[: limits.KEYWORDS]],
            "source": storable(f"{store.kind}: {note.file.name}"),
            "author": member,
            "created_at": created.get(id, note.changed_at),
            "updated_at": max(created.get(id, ""), note.changed_at),
        }
    )


def _links(notes: Sequence[Note], ids: dict[str, str]) -> Iterator[Json | Skipped]:
    for note in notes:
        for other, how in note.relations:
            if other in ids and other != note.key:
                relation = "depends_on" if how.lower().replace(" ", "_") == "depends_on" else "related_to"
                ends = {"from_id": ids[note.key], "to_id": ids[other], "relation": relation}
                yield checked_or_skipped({"kind": "link", "metadata": {"relation": shorten(how, 200)}} | ends)
