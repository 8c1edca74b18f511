"""Writes the server and its hooks into a client's own files, and takes them out again."""

import re
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from rlm_core.errors import InvalidInput, RlmError
from rlm_core.hooks.dialects import DIALECTS
from rlm_core.setup.client_config import Setup, configuration, powershell_quoted, rlm_command
from rlm_core.setup.clients import SERVER_NAME, clients
from rlm_core.setup.config_file import ConfigFile
from rlm_core.setup.jsonc import Route
from rlm_core.text import Json

# As words, each on a line.
_OUR_HOOK = re.compile(
    r"(?:&\n)?(?:(?:.*[/\\])?rlm(?:\.exe)?|.*\n-P\n-m\nrlm_core\.cli)"
    r"(?:\n--env-file\n.*)?\nhook\n[\w-]+(?:\n--env=.*)*"
)
# Clients refuse an entry that has keys of both transports.
_STDIO_KEYS = {"command", "args", "env", "env_vars", "cwd", "envFile"}
_URL_KEYS = ("url", "httpUrl", "serverUrl")
_HTTP_KEYS = {
    *_URL_KEYS,
    "headers",
    "http_headers",
    "env_http_headers",
    "bearer_token_env_var",
    "oauth",
    "auth",
}
# What hooks need to reach the same store as the server, and to behave as asked.
_HOOK_VARIABLES = re.compile(r"RLM_(?:URL|HOME|MEMBER|TABLE|BUCKET|EMBEDDINGS|ASK_TO_SAVE)")


class Change(NamedTuple):
    file: Path
    # Empty if the file was already right.
    what: list[str]
    backup: Path | None = None


class Installer:
    """Every file is parsed before any is written. `project` is its folder, or None for the user's files."""

    def __init__(self, name: str, project: Path | None) -> None:
        self._name, self._client = name, clients()[name]
        server = self._client.project_file if project else self._client.user_file
        hooks = self._client.project_hooks_file if project else self._client.user_hooks_file
        if server is None:
            raise InvalidInput(f"{self._client.title} has no settings for one project.", "Leave out --scope.")
        paths = {
            given: (project or Path()) / Path(given).expanduser() for given in filter(None, [server, hooks])
        }
        self._files = {path: ConfigFile(path) for path in paths.values()}
        self._server_path, self._hooks_path = paths[server], paths[hooks] if hooks else None
        self._server_route = [self._client.servers_key, SERVER_NAME]

    def install(self, setup: Setup) -> list[Change]:
        done = {file: list(self._add(file, setup)) for file in self._files.values()}
        return [
            Change(file.path, what, file.save(file.content) if what else None) for file, what in done.items()
        ]

    def uninstall(self, setup: Setup) -> list[Change]:
        done = {file: list(self._remove(file)) for file in self._files.values()}
        return [
            Change(file.path, what, file.save(self._restored(file, setup)) if what else None)
            for file, what in done.items()
        ]

    def _restored(self, file: ConfigFile, setup: Setup) -> bytes | None:
        """The file to the byte as it was, or no file, unless someone has changed it since the install."""
        with suppress(OSError, RlmError):
            earlier = (backup.read_bytes() for backup in reversed(file.backups()))
            before = next((raw for raw in earlier if not any(self._remove(ConfigFile(file.path, raw)))), b"")
            replayed = ConfigFile(file.path, before)
            list(self._add(replayed, setup))
            replayed = ConfigFile(file.path, replayed.content)
            list(self._remove(replayed))
            if replayed.content == file.content:
                return before or (None if not file.path.is_symlink() else file.content)
        return file.content

    def _add(self, file: ConfigFile, setup: Setup) -> Iterator[str]:
        if file.path == self._server_path:
            yield from self._add_server(file, configuration(self._client, setup))
        if file.path == self._hooks_path:
            yield from self._add_hooks(file, self._hook_command(setup))

    def _add_server(self, file: ConfigFile, config: Json) -> Iterator[str]:
        route, wanted = self._server_route, config[self._client.servers_key][SERVER_NAME]
        if not (old := file.get(route, dict)):
            file.set(route, wanted)
            yield f"added the server {SERVER_NAME}"
        elif (new := _merged(old, wanted, self._client.stdio_defaults)) != old:
            _assign(file, route, old, new)
            yield f"updated the server {SERVER_NAME}"
        for prompt in config.get("inputs", []):
            if not _places(file.get(["inputs"], list), _is_our_prompt):
                file.set(["inputs", len(file.get(["inputs"], list))], prompt)
                yield "added the prompt for your token"

    def _hook_command(self, setup: Setup) -> str:
        """A hook's entry has no place for variables, so those of the server's entry become arguments."""
        env = self._files[self._server_path].get([*self._server_route, "env"], dict)
        env = env | ({"RLM_URL": setup.settings.url} if setup.direct else {})
        words = [*rlm_command(setup), "hook", self._name]
        words += [f"--env={name}={env[name]}" for name in sorted(env) if _HOOK_VARIABLES.fullmatch(name)]
        if sys.platform != "win32":
            return shlex.join(words)
        # Claude Code runs it in Git Bash, and the others in PowerShell. Forward slashes suit both.
        words = [word.replace("\\", "/") for word in words]
        if self._name == "claude-code" or shlex.join(words) == " ".join(words):
            return shlex.join(words)
        return "& " + " ".join(word if word.isalpha() else powershell_quoted(word) for word in words)

    def _add_hooks(self, file: ConfigFile, command: str) -> Iterator[str]:
        dialect, changed = DIALECTS[self._name], []
        hook = {"type": "command", "command": command, "timeout": dialect.timeout}
        if dialect.flat and "version" not in file.get([], dict):
            file.set(["version"], 1)
        for event, moment in dialect.events.items():
            matcher = {"matcher": dialect.matcher} if dialect.matcher and moment == "tool" else {}
            before, ours = file.content, _our_hooks(file, event)
            for route, _ in reversed(ours[1:]):
                _remove_hook(file, route)
            if ours:
                _update_hook(file, *ours[0], hook, matcher)
            else:
                place = len(file.get(["hooks", event], list))
                file.set(["hooks", event, place], hook if dialect.flat else matcher | {"hooks": [hook]})
            changed += [event] if file.content != before else []
        if changed:
            yield f"set hooks for {', '.join(changed)}"

    def _remove(self, file: ConfigFile) -> Iterator[str]:
        if file.path == self._server_path and SERVER_NAME in file.get(self._server_route[:1], dict):
            for place in _places(file.get(["inputs"], list), _is_our_prompt)[::-1]:
                file.remove(["inputs", place])
            file.remove(self._server_route)
            yield f"removed the server {SERVER_NAME}"
        if file.path == self._hooks_path:
            events = [event for event in DIALECTS[self._name].events if _our_hooks(file, event)]
            for event in events:
                for route, _ in reversed(_our_hooks(file, event)):
                    _remove_hook(file, route)
            if events:
                yield f"removed the hooks for {', '.join(events)}"


def _merged(old: Json, wanted: Json, defaults: Json) -> Json:
    """The entry that is wanted, with whatever the user has added to the old one."""
    unwanted = {"type", *_URL_KEYS, *(_HTTP_KEYS if "command" in wanted else _STDIO_KEYS)}
    new = {key: value for key, value in old.items() if key not in unwanted}
    # A token goes only to the endpoint that it was given for.
    moved = _endpoint(wanted) not in (None, _endpoint(old))
    for key, secret in (
        ("env", "RLM_TOKEN"),
        ("headers", "Authorization"),
        ("http_headers", "Authorization"),
    ):
        if moved and isinstance(new.get(key), dict):
            new[key] = {name: value for name, value in new[key].items() if name != secret}
    for key, value in wanted.items():
        if isinstance(value, dict) and isinstance(new.get(key), dict):
            new[key] = new[key] | value
        elif key == "env_vars" and isinstance(new.get(key), list):
            new[key] = [*new[key], *(name for name in value if name not in new[key])]
        elif not (key in defaults and key in new):
            new[key] = value
    return new


def _endpoint(entry: Json) -> object:
    env = entry["env"] if isinstance(entry.get("env"), dict) else {}
    return next(filter(None, [*map(entry.get, _URL_KEYS), env.get("RLM_URL")]), None)


def _update_hook(file: ConfigFile, route: Route, old: Json, hook: Json, matcher: Json) -> None:
    """A longer timeout is the user's choice, and so is the matcher of a group that has their hooks too."""
    is_longer = isinstance(old.get("timeout"), int | float) and old["timeout"] > hook["timeout"]
    _assign(file, route, old, old | hook | ({"timeout": old["timeout"]} if is_longer else {}))
    group = file.get(route[:2], list)[route[2]]
    if len(route) > 3 and len(group["hooks"]) == 1:
        _assign(file, route[:3], group, group | matcher)


def _assign(file: ConfigFile, route: Route, old: Json, new: Json) -> None:
    """Key by key, which keeps the comments between them."""
    for key, value in new.items():
        if isinstance(value, dict) and isinstance(old.get(key), dict):
            _assign(file, [*route, key], old[key], value)
        elif old.get(key) != value:
            file.set([*route, key], value)
    for key in old.keys() - new.keys():
        file.remove([*route, key])


def _places(items: object, wanted: Callable[[Json], object]) -> list[int]:
    listed = items if isinstance(items, list) else []
    return [place for place, item in enumerate(listed) if isinstance(item, dict) and wanted(item)]


def _is_our_prompt(given: Json) -> bool:
    return given.get("id") == "rlm-token"


def _is_ours(hook: Json) -> bool:
    """Only a command that is ours from end to end. One that a user has built around it is theirs."""
    words = shlex.shlex(str(hook.get("command")), posix=True, punctuation_chars=True)
    words.whitespace_split, words.commenters = True, ""
    try:
        return bool(_OUR_HOOK.fullmatch("\n".join(words)))
    except ValueError:
        return False


def _our_hooks(file: ConfigFile, event: str) -> list[tuple[Route, Json]]:
    entries = file.get(["hooks", event], list)
    found: list[tuple[Route, Json]] = []
    for place in _places(entries, bool):
        entry = entries[place]
        found += [(["hooks", event, place], entry)] if _is_ours(entry) else []
        found += [
            (["hooks", event, place, "hooks", inner], entry["hooks"][inner])
            for inner in _places(entry.get("hooks"), _is_ours)
        ]
    return found


def _remove_hook(file: ConfigFile, route: Route) -> None:
    """With its group, unless the user has put another hook in that."""
    group = file.get(route[:2], list)[route[2]]
    file.remove(route if len(route) > 3 and len(group["hooks"]) > 1 else route[:3])
