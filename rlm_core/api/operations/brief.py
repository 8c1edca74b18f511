"""The brief, for `rlm brief` and the clients' start-up hooks."""

from pydantic import Field

from rlm_core.access.caller import Caller
from rlm_core.access.log_ids import GLOBAL_ID
from rlm_core.api.arguments import Located, Name
from rlm_core.api.operation import operation
from rlm_core.api.project_lookup import project_to_read
from rlm_core.app import App
from rlm_core.memory.brief import Sources, brief
from rlm_core.text import Json


class GetBrief(Located):
    chars: int = Field(4000, ge=500, le=1_000_000)
    client: Name | None = None


@operation("reader")
def get_brief(app: App, caller: Caller, args: GetBrief) -> Json:
    """What an agent should know at the start, as Markdown. Outside a project, its personal notes."""
    view = project_to_read(app, caller, args.locator)
    personal = app.personal.views(caller, view.id if view else GLOBAL_ID)
    if not (view or personal):
        # This raises the error that says how to name or make a project.
        view = app.projects.open(caller, args.locator)
    sources = Sources(view, app.projects.global_view(), personal)
    text = brief(app.records, sources, caller.member, args.client, args.chars)
    return {"project_id": view and view.id, "text": text}
