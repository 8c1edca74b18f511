import click

from rlm_core.cli.common import connect, json_option
from rlm_core.cli.output import note, print_json, print_table
from rlm_core.text import Json


@click.group()
def token() -> None:
    """Give and take back access to a team endpoint.

    With RLM_URL set, this needs an admin's RLM_TOKEN. The first token is made without one, straight in the
    store: this machine's, or the one that RLM_TABLE and RLM_BUCKET name, using your AWS credentials.

    \b
    Examples:
      rlm token create team-lead --role admin
      rlm token list
      rlm token rotate
      rlm token revoke 3f9c2a7be041
    """


@token.command()
@click.argument("member")
@click.option("--role", type=click.Choice(["reader", "writer", "admin"]), default="writer", show_default=True)
@click.option("--project", "-p", metavar="NAME", multiple=True, help="Only this project. Repeat it for more.")
@click.option("--days", type=float, help="Expire after this many days. At the latest, when yours does.")
@json_option
def create(member: str, role: str, project: tuple[str, ...], days: float | None, as_json: bool) -> None:
    """Make a token for MEMBER and print it, once.

    \b
    Examples:
      rlm token create backend-dev
      rlm token create contractor --role reader --project shop --days 30
    """
    arguments = {"member": member, "role": role, "projects": list(project) or None, "expires_in_days": days}
    made = connect().call("create_token", arguments)
    if as_json:
        print_json(made)
    else:
        _print_secret(made)


def _print_secret(made: Json) -> None:
    click.echo(made["token"])
    until = f", until {made['expires_at'][:16].replace('T', ' ')} UTC" if made["expires_at"] else ""
    note(f"Token {made['id']} for {made['member']} ({made['role']}{until}). Copy it now: it is shown once.")


@token.command("list")
@json_option
def list_tokens(as_json: bool) -> None:
    """List tokens, without their secrets.

    \b
    Example:
      rlm token list --json
    """
    listed = connect().call("list_tokens", {})
    if as_json:
        print_json(listed)
        return
    rows = (
        (
            *(token[field] for field in ("id", "member", "role")),
            ", ".join(token["project_names"] or ["all"]),
            (token["expires_at"] or "never")[:10],
            token["status"],
        )
        for token in listed["tokens"]
    )
    headers = ("Id", "Member", "Role", "Projects", "Expires", "Status")
    print_table(headers, rows, "No tokens yet. Make one with `rlm token create MEMBER`.")


@token.command()
@click.argument("token_id", metavar="[ID]", required=False)
@json_option
def rotate(token_id: str | None, as_json: bool) -> None:
    """Print a new secret for your token, or for ID, and stop the old one within a minute.

    The token keeps its id, role, projects and expiry. Anyone may rotate their own.

    \b
    Examples:
      rlm token rotate
      rlm token rotate 3f9c2a7be041
    """
    backend = connect()
    if not (token_id := token_id or backend.call("whoami", {}).get("token_id")):
        raise click.UsageError("You didn't sign in with a token. Give the ID of one, from `rlm token list`.")
    rotated = backend.call("rotate_token", {"token_id": token_id})
    if as_json:
        print_json(rotated)
        return
    _print_secret(rotated)
    if rotated["descendants"]:
        note(f"It led to these, which still work: {_named(rotated['descendants'])}.")


@token.command()
@click.argument("token_id", metavar="ID")
@click.option(
    "--with-descendants", is_flag=True, help="Also stop the tokens that it made, and that they made."
)
@json_option
def revoke(token_id: str, with_descendants: bool, as_json: bool) -> None:
    """Stop a token, within a minute. ID comes from `rlm token list`; the whole token works too.

    \b
    Example:
      rlm token revoke 3f9c2a7be041
    """
    # An older endpoint refuses an argument that it doesn't know.
    options = {"with_descendants": True} if with_descendants else {}
    revoked = connect().call("revoke_token", {"token_id": token_id} | options)
    if as_json:
        print_json(revoked)
        return
    note(f"Revoked token {revoked['id']} of {revoked['member']}.")
    if (others := revoked.get("descendants")) and with_descendants:
        note(f"Also revoked: {_named(others)}.")
    elif others:
        note(f"It led to these, which still work: {_named(others)}.")
        note(f"To stop them too, run `rlm token revoke {revoked['id']} --with-descendants`.")


def _named(tokens: list[Json]) -> str:
    return ", ".join(f"{token['id']} of {token['member']} ({token['role']})" for token in tokens)


COMMANDS = [token]
