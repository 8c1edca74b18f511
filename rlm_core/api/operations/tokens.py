"""Handing out and taking back access. These are not MCP tools: no model should hold them."""

from pydantic import Field

from rlm_core import limits
from rlm_core.access.caller import Caller, Role
from rlm_core.access.tokens import Token
from rlm_core.api.arguments import Arguments, Name
from rlm_core.api.operation import operation
from rlm_core.app import App
from rlm_core.projects.aliases import Locator
from rlm_core.text import Json


class NewToken(Arguments):
    member: Name
    role: Role = "writer"
    projects: list[Name] | None = Field(None, min_length=1, max_length=limits.KEYWORDS)
    expires_in_days: float | None = Field(None, gt=0, le=36_500)


class TokenId(Arguments):
    token_id: Name


@operation("admin", idempotent=False)
def create_token(app: App, caller: Caller, args: NewToken) -> Json:
    """Make a token for a member. The result has its only copy."""
    projects = [app.projects.open(caller, Locator.of_name(name)).id for name in args.projects or ()]
    token, secret = app.tokens.create(caller, args.member, args.role, projects, args.expires_in_days)
    return {"token": secret} | _shown(token)


@operation("admin", read_only=True)
def list_tokens(app: App, caller: Caller, args: Arguments) -> Json:
    """The tokens that the caller may revoke, oldest first."""
    names = {project.id: project.name for project in app.projects.visible_to(caller)}
    return {
        "tokens": [
            _shown(token) | {"project_names": token.projects and [names.get(id, id) for id in token.projects]}
            for token in app.tokens.managed_by(caller)
        ]
    }


@operation("admin", destructive=True)
def revoke_token(app: App, caller: Caller, args: TokenId) -> Json:
    """Stop a token for good."""
    return _shown(app.tokens.revoke(caller, args.token_id))


@operation("reader")
def whoami(app: App, caller: Caller, args: Arguments) -> Json:
    """Who the server takes the caller for."""
    projects = None if caller.projects is None else sorted(caller.projects)
    return {"member": caller.member, "role": caller.role, "projects": projects, "on_team": caller.on_team}


def _shown(token: Token) -> Json:
    return token.model_dump(include=Token.model_fields.keys() - {"sha256"}) | {"status": token.status}
