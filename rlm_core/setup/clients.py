"""How each MCP client wants to be told about a server."""

import os
import sys
from dataclasses import dataclass

SERVER_NAME = "rlm-memory"


@dataclass(frozen=True)
class Client:
    title: str
    # For all of a user's projects. None if it has no fixed place.
    user_file: str | None
    project_file: str | None
    rules_file: str
    # What stands for RLM_TOKEN in a value, if the client expands anything.
    token_reference: str | None = None
    servers_key: str = "mcpServers"
    # None if its file can only name commands.
    url_key: str | None = "url"
    # The transports that it wants a `type` for.
    typed: tuple[str, ...] = ()
    caveat: str | None = None


def _desktop_file() -> str:
    roaming = os.environ.get("APPDATA", "~/AppData/Roaming")
    folder = {"darwin": "~/Library/Application Support", "win32": roaming}.get(sys.platform, "~/.config")
    return f"{folder}/Claude/claude_desktop_config.json"


CLIENTS = {
    "claude-code": Client(
        "Claude Code", "~/.claude.json", ".mcp.json", "CLAUDE.md", "${RLM_TOKEN}", typed=("stdio", "http")
    ),
    "claude-desktop": Client(
        "Claude Desktop", _desktop_file(), None, "a project's instructions", url_key=None
    ),
    "codex": Client(
        "Codex", "~/.codex/config.toml", ".codex/config.toml", "AGENTS.md", servers_key="mcp_servers"
    ),
    "cursor": Client(
        "Cursor", "~/.cursor/mcp.json", ".cursor/mcp.json", "AGENTS.md", "${env:RLM_TOKEN}", typed=("stdio",)
    ),
    # Its `url` means the older SSE transport.
    "gemini": Client(
        "Gemini CLI",
        "~/.gemini/settings.json",
        ".gemini/settings.json",
        "GEMINI.md",
        "${RLM_TOKEN}",
        url_key="httpUrl",
    ),
    "vscode": Client(
        "VS Code",
        None,
        ".vscode/mcp.json",
        ".github/copilot-instructions.md",
        "${input:rlm-token}",
        servers_key="servers",
        typed=("stdio", "http"),
    ),
    "windsurf": Client(
        "Windsurf",
        "~/.codeium/windsurf/mcp_config.json",
        None,
        "AGENTS.md",
        "${env:RLM_TOKEN}",
        url_key="serverUrl",
        caveat=(
            "If your Windsurf is now called Devin Desktop, use ~/.config/devin/mcp_config.json (on Windows, "
            "in %APPDATA%\\devin), and write `url` for any `serverUrl`."
        ),
    ),
}
