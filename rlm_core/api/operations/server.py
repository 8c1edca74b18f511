"""What the server says about itself, for the web UI and `rlm doctor`."""

import hashlib
from importlib import metadata
from typing import Literal

from pydantic import Field

from rlm_core import limits
from rlm_core.access.caller import Caller
from rlm_core.api import catalog
from rlm_core.api.arguments import Arguments, Name
from rlm_core.api.operation import operation
from rlm_core.api.operations.jobs import job_reply
from rlm_core.api.operations.tokens import whoami
from rlm_core.api.schema import input_schema
from rlm_core.app import App
from rlm_core.text import Json, storable, to_json


class Describe(Arguments):
    # Saying whether the embedding model is ready loads it.
    embeddings: bool = False


@operation("reader")
def describe_server(app: App, caller: Caller, args: Describe) -> Json:
    """How the server is set up, and who it takes the caller for. No model or kernel is tried."""
    settings = app.settings
    meaning = args.embeddings and {"model": app.embeddings.source} | app.embeddings.status()._asdict()
    return {
        **({"embeddings": meaning} if meaning else {}),
        "version": metadata.version("rlm-memory"),
        "storage": "aws" if settings.table else "embedded",
        "model": settings.model,
        "sub_model": settings.sub_model or settings.model,
        "kernel": settings.sandbox,
        "max_depth": settings.max_depth,
        "toolsets": list(settings.toolsets),
        "upload": {"part_bytes": limits.UPLOAD_PART_BYTES, "most_bytes": limits.CONTEXT_BYTES},
        "caller": whoami(app, caller, {}),
    }


@operation("writer", idempotent=False)
def check_server(app: App, caller: Caller, args: Arguments) -> Json:
    """Call each model once, and run a line of code in the kernel. If that is slow, a job_id will give it."""
    return job_reply(app, caller, app.queries.check(caller).id, limits.JOB_WAIT_SECONDS)


@operation("reader")
def list_tools(app: App, caller: Caller, args: Arguments) -> Json:
    """The MCP tools, each with its schema and the role that it needs."""
    traits = ("name", "description", "toolset", "role", "read_only", "destructive")
    return {
        "tools": [
            {trait: getattr(tool, trait) for trait in traits} | {"schema": input_schema(tool.arguments)}
            for tool in catalog.tools(app.settings.toolsets).values()
        ]
    }


class IfChanged(Arguments):
    operation: Literal["rlm_list_projects", "list_jobs", "list_contexts", "list_tokens", "list_spending"]
    arguments: Json = Field(default_factory=dict)
    fingerprint: Name | None = None


@operation("reader")
def get_if_changed(app: App, caller: Caller, args: IfChanged) -> Json:
    """A list that no project's log covers. The result is left out if it still has the fingerprint given."""
    result = catalog.pick(args.operation, catalog.operations())(app, caller, args.arguments)
    fingerprint = hashlib.sha256(storable(to_json(result)).encode()).hexdigest()[:16]
    return {"fingerprint": fingerprint} | ({} if fingerprint == args.fingerprint else {"result": result})
