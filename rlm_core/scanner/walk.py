"""The files of a folder that are worth reading, by their names: not ignored, generated, binary or secret."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from rlm_core import limits
from rlm_core.filemap.languages import MANIFESTS
from rlm_core.globs import Globs, IgnoreRules
from rlm_core.scanner.file_text import Skipped, read_bytes, source_text
from rlm_core.scanner.history import tracked_paths

# Others' code and built code, but also good names for source, as in app/Models/Vendor.
_USUAL_COPIES = ("vendor", "dist")

_NEVER_SOURCE = re.compile(
    r"\.(hg|svn|venv|tox|nox|next|nuxt|cache|gradle|terraform|\w+_cache|ipynb_checkpoints)"
    r"|node_modules|bower_components|__pycache__|site-packages|.*\.egg-info"
)
# Also good names for source folders, so they are skipped only where git has no word on them.
_USUAL_OUTPUT = ("build", "out", "target", "coverage")
# Only what git tracks in these is meant for the team.
_EDITOR_FOLDERS = (".vscode", ".idea")
_SECRET_FOLDERS = (".ssh", ".aws", ".gnupg", ".kube")
_SKIPPED_NAMES = re.compile(
    r"""(?P<secret>\.env(rc|[._-].*)? | .*\.(env|pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|gpg)
        | .*\.(tfvars|tfstate(\.backup)?)
        | id_(rsa|dsa|ecdsa|ed25519)[^.]* | [._](npmrc|pypirc|netrc|pgpass|htpasswd|git-credentials|dockercfg)
        | credentials | kubeconfig | \.?(secrets?|credentials|service[-_]?account)\.(json|ya?ml|toml|ini|txt))
    | (?P<minified>.*[.-]min\.(m?js|css))
    | (?P<generated>.*\.(lock|(js|css|ts)\.map|pb\.(go|cc|h)) | .*_pb2(_grpc)?\.pyi?
        | package-lock\.json | pnpm-lock\.yaml | go\.sum)
    | (?P<binary>.*\.(png|jpe?g|gif|ico|webp|svg|pdf|zip|gz|xz|bz2|jar)
        | .*\.(mo|pyc|so|dll|exe|woff2?|ttf|eot|mp[34]))""",
    re.VERBOSE,
)
_UNUSABLE_NAME = re.compile(r"[\\\x00-\x1f\ud800-\udfff]|^\s|\s$|^[A-Za-z]:$")
# Not a submodule of one, which ends in worktrees/NAME/modules/NAME.
_WORKTREE = rb"/worktrees/[^/]+\s*$"


@dataclass
class Walk:
    """Paths are relative to the root, with forward slashes."""

    # Path, then where it is on disk.
    files: dict[str, str] = field(default_factory=dict)
    # Path, then the reason. A folder stands for all that it holds.
    skipped: dict[str, str] = field(default_factory=dict)

    def skipped_by_reason(self) -> dict[str, int]:
        return dict(Counter(self.skipped.values()).most_common())

    def why_skipped(self, path: str) -> str | None:
        while path and path not in self.skipped:
            path = path.rpartition("/")[0]
        return self.skipped.get(path)

    def texts(self) -> Iterator[tuple[str, str]]:
        """Each file's path and text, not redacted. Those that prove unfit are added to `skipped`."""
        for path, place in self.files.items():
            try:
                yield path, source_text(path, read_bytes(place))
            except Skipped as reason:
                self.skipped[path] = str(reason)


class Scope:
    """The part of a tree that a walk looks at. Patterns are relative to the folder."""

    def __init__(
        self, root: Path, folder: Path, include: Sequence[str] = (), exclude: Sequence[str] = ()
    ) -> None:
        self.root = root
        self.folder = folder
        inside = unicodedata.normalize("NFC", folder.relative_to(root).as_posix())
        self.prefix = "" if folder == root else f"{inside}/"
        self._include = Globs(include) if include else None
        self._exclude = Globs(exclude)

    def covers(self, path: str) -> bool:
        """The path of a folder ends in a slash."""
        inner = path.removeprefix(self.prefix)
        if not path.startswith(self.prefix) or self._exclude.match(inner):
            return False
        return self._include is None or path.endswith("/") or self._include.match(inner)

    def asks_for(self, path: str) -> bool:
        """Whether the patterns name it, which outweighs ignore rules and the usual names of copies."""
        inner = path.removeprefix(self.prefix)
        return self._exclude.takes_back(inner) or bool(self._include and self._include.spells_out(inner))


def walk_folder(folder: Path) -> Walk:
    """All of a folder, under the .gitignore files in it."""
    return walk(Scope(folder.resolve(), folder.resolve()))


def walk(scope: Scope, ignore_files: Sequence[Path] = ()) -> Walk:
    """`ignore_files` hold more rules for the root, such as git's own `info/exclude`."""
    rules = IgnoreRules()
    for file in ignore_files:
        rules = rules.adding(file, "")
    parts = scope.prefix.split("/")[:-1]
    for depth in range(len(parts)):
        above = "".join(f"{part}/" for part in parts[:depth])
        rules = rules.adding(scope.root / above / ".gitignore", above)
    walker = _Walker(scope)
    waiting = [_Folder(str(scope.folder), scope.prefix, rules)]
    while waiting:
        waiting += walker.visit(waiting.pop())
    walker.found.files = dict(sorted(walker.found.files.items()))
    return walker.found


class _Folder(NamedTuple):
    place: str
    # Its path, ending in a slash.
    prefix: str
    rules: IgnoreRules
    # It is ignored, and is entered only for the files that git tracks all the same.
    is_ignored: bool = False


class _Walker:
    def __init__(self, scope: Scope) -> None:
        self.found = Walk()
        self._scope = scope
        self._tracked = tracked_paths(scope.root)

    def visit(self, folder: _Folder) -> list[_Folder]:
        """Note a folder's files, and return its folders."""
        try:
            with os.scandir(folder.place) as listing:
                entries = {entry.name: entry for entry in listing}
        except OSError:
            self.found.skipped[folder.prefix.rstrip("/")] = "unreadable"
            return []
        if folder.prefix != self._scope.prefix and (reason := self._unfit_folder(folder, entries)):
            self.found.skipped[folder.prefix.rstrip("/")] = reason
            return []
        if ".gitignore" in entries:
            folder = folder._replace(
                rules=folder.rules.adding(Path(folder.place, ".gitignore"), folder.prefix)
            )
        entries.pop(".git", None)
        is_package = not folder.prefix or not MANIFESTS.isdisjoint(entries)
        return [inner for entry in entries.values() if (inner := self._note(entry, folder, is_package))]

    def _note(self, entry: os.DirEntry[str], parent: _Folder, in_package_root: bool) -> _Folder | None:
        is_folder = entry.is_dir(follow_symlinks=False)
        name = parent.prefix + unicodedata.normalize("NFC", entry.name)
        path = f"{name}/" if is_folder else name
        is_tracked = path in self._tracked
        is_ignored = (is_folder or not is_tracked) and (parent.is_ignored or parent.rules.ignore(path))
        is_copy = is_folder and _is_copy(entry.name, is_tracked, in_package_root)
        is_asked = (is_ignored or is_copy) and self._scope.asks_for(path)
        if _UNUSABLE_NAME.search(entry.name) or len(path.encode()) > limits.PATH_BYTES:
            self.found.skipped[name] = "unusable name"
        elif not self._scope.covers(path) or (is_copy and not is_asked):
            self.found.skipped[name] = "excluded"
        elif is_ignored and not (is_tracked or is_asked):
            self.found.skipped[name] = "ignored"
        elif entry.name in _EDITOR_FOLDERS and is_folder and not is_tracked:
            self.found.skipped[name] = "generated"
        elif reason := _unfit_name(entry, is_folder):
            self.found.skipped[name] = reason
        elif is_folder:
            rules = IgnoreRules() if is_ignored and is_asked else parent.rules
            return _Folder(
                entry.path, path, rules, (is_ignored and not is_asked) or entry.name in _EDITOR_FOLDERS
            )
        else:
            self.found.files[path] = entry.path
        return None

    def _unfit_folder(self, folder: _Folder, entries: dict[str, os.DirEntry[str]]) -> str | None:
        if "pyvenv.cfg" in entries or "CACHEDIR.TAG" in entries:
            return "generated"
        if folder.prefix[:-1] in _USUAL_OUTPUT and not folder.rules and "__init__.py" not in entries:
            is_source = folder.prefix in self._tracked or self._scope.asks_for(folder.prefix)
            return None if is_source else "generated"
        if ".git" in entries and entries[".git"].is_file(follow_symlinks=False):
            try:
                # Another worktree is a second copy of every file. A submodule is not.
                return "ignored" if re.search(_WORKTREE, read_bytes(entries[".git"].path)) else None
            except Skipped:
                return "unreadable"
        return None


def _is_copy(name: str, is_tracked: bool, in_package_root: bool) -> bool:
    """Package managers and builds put theirs beside the manifest. Elsewhere, what git tracks is source."""
    if is_tracked:
        return in_package_root and name in _USUAL_COPIES
    return (name.lower() if in_package_root else name) in _USUAL_COPIES


def _unfit_name(entry: os.DirEntry[str], is_folder: bool) -> str | None:
    if entry.is_symlink():
        return "symlink"
    if is_folder:
        if entry.name in _SECRET_FOLDERS:
            return "secret"
        return "generated" if _NEVER_SOURCE.fullmatch(entry.name) else None
    if not entry.is_file():
        return "binary"
    named = _SKIPPED_NAMES.fullmatch(entry.name.lower())
    return named.lastgroup if named else None


def is_secret(path: str) -> bool:
    *folders, name = path.lower().split("/")
    named = _SKIPPED_NAMES.fullmatch(name)
    return bool(named and named.lastgroup == "secret") or any(folder in _SECRET_FOLDERS for folder in folders)
