"""The notes that the server holds on some files."""

from collections.abc import Iterable
from functools import cached_property

from pydantic import BaseModel

from rlm_core.api.operations.anchors import PATHS_PER_CALL
from rlm_core.batches import batched
from rlm_core.memory.anchors import Origin
from rlm_core.memory.model import FileRef
from rlm_core.scanner.anchors.places import Topic
from rlm_core.scanner.disk import Call
from rlm_core.text import Json


class Note(BaseModel, defer_build=True):
    """A record of work comes only to have its branch looked for, so it has no text and no files."""

    id: str
    version: int
    author: str
    created_at: str
    title: str = ""
    summary: str = ""
    content: str = ""
    files: list[FileRef] = []
    branch: str | None = None
    origin: Origin = Origin()

    @cached_property
    def topic(self) -> Topic:
        return Topic(self.title, self.summary, self.content)


def fetch_notes(call: Call, project: Json, paths: Iterable[str], *, due: bool) -> list[Note]:
    notes: dict[str, Json] = {}
    for number, batch in enumerate(list(batched(paths, PATHS_PER_CALL)) or [[]]):
        page: Json = {"next": ""}
        while page["next"] is not None:
            wanted = {"paths": batch, "due": due and not number, "after": page["next"]}
            page = call("list_anchored_notes", project | wanted)
            notes |= {note["id"]: note for note in page["notes"]}
    return list(map(Note.model_validate, notes.values()))
