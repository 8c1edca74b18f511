"""Rewording the team's note from a branch that has changed its code: others keep the old words."""

from rlm_core.access.caller import Caller
from rlm_core.access.log_ids import is_personal
from rlm_core.app import App
from rlm_core.memory import branches
from rlm_core.memory.memories import Draft
from rlm_core.memory.model import Memory
from rlm_core.memory.seen_files import SeenFiles
from rlm_core.projects.view import ProjectView
from rlm_core.text import Json

_TEXTS = ("title", "summary", "content")
_COPIED = {*_TEXTS, "memory_type", "keywords", "importance", "source", "task_id"}


def needs_a_copy(view: ProjectView, memory: Memory, changes: Json, seen: SeenFiles) -> bool:
    is_active_note = (memory.kind, memory.level, memory.status) == ("note", "atomic", "active")
    is_teams_note = is_active_note and not memory.branch
    is_reworded = any(changes.get(name, getattr(memory, name)) != getattr(memory, name) for name in _TEXTS)
    return bool(seen.branch and seen.edited and is_teams_note and is_reworded) and not (
        is_personal(view.id) or changes.get("status") == "archived"
    )


def save_copy(
    app: App, caller: Caller, view: ProjectView, memory: Memory, changes: Json, seen: SeenFiles
) -> tuple[Memory, list[str]]:
    """The branch's own version, which supersedes the memory at the merge. Also returns what was redacted."""
    if copy := branches.successor_on(view, seen.branch or "", memory.id):
        return app.memories.update(caller, view, copy.id, changes, seen=lambda _: seen)
    fields = memory.model_dump(include=_COPIED) | {name: changes[name] for name in _COPIED & changes.keys()}
    saved = app.memories.remember(
        caller, view, Draft(files=list(seen.refs), supersedes=memory.id, **fields), seen
    )
    return saved.memory, saved.redacted


def waits_message(memory: Memory, older_id: str) -> str:
    return (
        f"{memory.id} supersedes {older_id} once {memory.branch} is merged. "
        "Until then the default branch keeps the older one."
    )
