"""How far search by meaning has got with a project."""

from rlm_core.access.caller import Caller
from rlm_core.api.arguments import Located
from rlm_core.api.operation import operation
from rlm_core.app import App
from rlm_core.memory import vectors
from rlm_core.projects.view import ProjectView
from rlm_core.text import Json

_STEP_SECONDS = 2
_DROP_SECONDS = 15


@operation("reader")
def search_status(app: App, caller: Caller, args: Located) -> Json:
    """Whether the embedding model is ready, and how many of a project's memories have a vector."""
    return _status(app, app.projects.open(caller, args.locator))


@operation("writer")
def embed_memories(app: App, caller: Caller, args: Located) -> Json:
    """Embed some of a project's memories that have no vector, and answer as `search_status` does."""
    view = app.projects.open(caller, args.locator)
    app.backfill.step(view, _STEP_SECONDS)
    app.backfill.drop_replaced(view, _DROP_SECONDS)
    return _status(app, view)


def _status(app: App, view: ProjectView) -> Json:
    total, missing = vectors.coverage(view)
    progress = {"embedded": total - missing, "total": total}
    return {"model": app.embeddings.source} | app.embeddings.status()._asdict() | progress
