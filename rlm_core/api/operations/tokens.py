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


class Revocation(TokenId):
    with_descendants: bool = False


@operation("admin", idempotent=False)
def create_token(app: App, caller: Caller, args: NewToken) -> Json:
    """Make a token for a member, which expires no later than yours. The result has its only copy."""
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
def revoke_token(app: App, caller: Caller, args: Revocation) -> Json:
    """Stop a token for good. Lists the active tokens that it led to, which `with_descendants` stops."""
    token = app.tokens.revoke(caller, args.token_id)
    others = (
        app.tokens.revoke_descendants(caller, token)
        if args.with_descendants
        else app.tokens.descendants(token)
    )
    return _shown(token) | {"descendants": list(map(_shown, others))}


@operation("reader", read_only=False, destructive=True, idempotent=False)
def rotate_token(app: App, caller: Caller, args: TokenId) -> Json:
    """Replace the secret of your own token or, as an admin, another's. The result has its only copy."""
    token, secret = app.tokens.rotate(caller, args.token_id)
    return (
        {"token": secret} | _shown(token) | {"descendants": list(map(_shown, app.tokens.descendants(token)))}
    )


@operation("reader")
def whoami(app: App, caller: Caller, args: Arguments) -> Json:
    """Who the server takes the caller for."""
    return {
        "member": caller.member,
        "role": caller.role,
        "projects": None if caller.projects is None else sorted(caller.projects),
        "on_team": caller.on_team,
        "token_id": caller.credential.token_id or None,
        "expires_at": caller.credential.expires_at,
    }


def _shown(token: Token) -> Json:
    return token.model_dump(include=Token.model_fields.keys() - {"sha256"}) | {"status": token.status}
