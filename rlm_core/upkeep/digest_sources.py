"""What a digest is made from: the memories that matter most, each as one line."""

from collections.abc import Iterable, Sequence
from itertools import chain, zip_longest
from typing import TypeVar

from pydantic import BaseModel

from rlm_core.memory import summaries
from rlm_core.memory.model import ATOMIC_TYPES, Memory
from rlm_core.memory.search import Filters, most_important, newest
from rlm_core.projects.view import ProjectView
from rlm_core.text import shorten

T = TypeVar("T")

# A commit holds 100 records, and a digest's commit checks one for each note.
MOST_NOTES = 60
_NOTE_CHARS = 500
_OF_A_TYPE = 12
_HIGHLIGHTS = 4
_PATHS_SHOWN = 2
# In the order in which they get room, and are shown.
_HEADINGS = {
    "task_summary": "Tasks",
    "gotcha": "Gotchas",
    "decision": "Decisions",
    "convention": "Conventions",
    "work": "Recent work",
    "command": "Commands",
    "fact": "Facts",
    "link": "Links",
}
_LABELS = {
    "task_summary": "Task: ",
    "gotcha": "Gotcha: ",
    "decision": "Decision: ",
    "convention": "Convention: ",
}


class Note(BaseModel, frozen=True):
    # The memory's.
    id: str
    heading: str
    text: str
    date: str


def task_notes(view: ProjectView, task_id: str) -> list[Note]:
    return as_notes(most_important(view, MOST_NOTES // 2, Filters(task_id=task_id)))


def project_memories(view: ProjectView) -> list[Memory]:
    """Unfinished tasks, the most important of each type, and the latest work."""
    best = (most_important(view, _OF_A_TYPE, Filters(memory_type=kind, work=False)) for kind in ATOMIC_TYPES)
    return [
        *summaries.open_tasks(view, _OF_A_TYPE),
        *newest(view, _OF_A_TYPE, Filters(work=True)),
        *chain(*best),
    ]


def highlights(view: ProjectView, memories: Sequence[Memory]) -> list[Note]:
    """What a project offers the global digest, under its own name: its written summary, then its best."""
    kinds = ("convention", "decision", "gotcha", "task_summary", "fact", "work")
    best = in_turns([memory for memory in memories if _section(memory) == kind] for kind in kinds)
    chosen = [*filter(None, [summaries.top_summary(view)]), *best][:_HIGHLIGHTS]
    name = shorten(view.project.name, 60)
    return [_note(memory, name, _LABELS.get(_section(memory), "")) for memory in chosen]


def in_turns(groups: Iterable[Sequence[T]]) -> list[T]:
    """The first of each group, then the second of each, so that no group crowds out another."""
    return [item for turn in zip_longest(*groups) for item in turn if item is not None]


def as_notes(memories: Sequence[Memory]) -> list[Note]:
    groups: dict[str, dict[str, Note]] = {kind: {} for kind in _HEADINGS}
    # What may be out of date goes last. Of those that say the same, the first stays.
    for memory in sorted(memories, key=lambda memory: bool(memory.stale_files)):
        note = _note(memory, _HEADINGS[_section(memory)])
        groups[_section(memory)].setdefault(note.text.casefold(), note)
    return in_turns(list(group.values()) for group in groups.values())[:MOST_NOTES]


def _section(memory: Memory) -> str:
    return "work" if memory.kind == "work" else memory.memory_type


def _note(memory: Memory, heading: str, label: str = "") -> Note:
    # Whatever must survive a cut comes first.
    state = "stale" if memory.stale_files else memory.task_status
    text = f"({state}) " if state not in (None, "open") else ""
    text += label + _gist(memory)
    return Note(id=memory.id, heading=heading, text=shorten(text, _NOTE_CHARS), date=memory.updated_at[:10])


def _gist(memory: Memory) -> str:
    title, summary = shorten(memory.title, 100), shorten(memory.summary, _NOTE_CHARS)
    if memory.level == "project" or summary.casefold().startswith(title.rstrip("….").casefold()):
        return summary
    if memory.kind == "work" and memory.paths:
        title += f" ({', '.join(memory.paths[:_PATHS_SHOWN])})"
    return f"{title.rstrip('.:')}: {summary}"
