"""What git says about a folder on this disk."""

import os
import subprocess
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from rlm_core import limits
from rlm_core.errors import InvalidInput, RlmError
from rlm_core.projects.aliases import canonical_folder, canonical_remote, is_absolute
from rlm_core.projects.project import file_path
from rlm_core.scanner.content_hash import content_hash
from rlm_core.text import Json

_REMEMBER_SECONDS = 30


@dataclass(frozen=True)
class LocalCheckout:
    # File paths are relative to this: the work tree's top, or the folder itself outside git.
    root: Path
    # The same for every worktree of a repository.
    git_root: Path
    # Canonical, so credentials never leave this machine.
    remote_url: str | None = None
    is_git: bool = False

    def locator_arguments(self) -> Json:
        return {"git_root": str(self.git_root), "remote_url": self.remote_url}

    def is_among(self, remotes: Collection[str], folders: Collection[str]) -> bool:
        return self.remote_url in remotes or canonical_folder(str(self.git_root)) in folders

    def describe(self, named: Iterable[str], workspace: Path | None) -> Json:
        """The `checkout` argument of a call that names these files, and was made from `workspace`."""
        spellings, hashes, missing = {}, {}, []
        for raw in named:
            with suppress(OSError, RuntimeError, RlmError):
                spelt = file_path(raw, [canonical_folder(str(self.root))])
                if (path := self._placed(spelt, workspace)) != spelt:
                    spellings[raw] = path
                file = (self.root / path).resolve()
                if is_absolute(path) or not file.is_relative_to(self.root):
                    continue
                if not file.exists():
                    missing.append(path)
                elif file.is_file() and file.stat().st_size <= limits.SOURCE_FILE_BYTES:
                    hashes[path] = content_hash(file.read_bytes())
        files = {"spellings": spellings, "hashes": hashes, "missing": missing}
        return self.locator_arguments() | {"root": str(self.root), "is_git": self.is_git} | files

    def _placed(self, path: str, workspace: Path | None) -> str:
        """An agent may reach the checkout through a symlink, or work in one of its subfolders."""
        if Path(path).is_absolute():
            file = Path(path)
        elif workspace and not (self.root / path).exists() and (workspace / path).exists():
            file = workspace / path
        else:
            return path
        real = file.parent.resolve() / file.name
        return file_path(real.relative_to(self.root).as_posix()) if real.is_relative_to(self.root) else path


def git(folder: Path, *arguments: str, timeout_seconds: float = 60) -> str | None:
    """Git's output, or None if it fails or isn't installed."""
    # A hook that runs us exports the variables of its own repository.
    env = {name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")}
    command = [
        "git",
        "-C",
        str(folder),
        "-c",
        "core.fsmonitor=false",
        "-c",
        "core.quotePath=false",
        *arguments,
    ]
    try:
        done = subprocess.run(
            command, capture_output=True, stdin=subprocess.DEVNULL, env=env, timeout=timeout_seconds
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    return done.stdout.decode(errors="replace").rstrip("\n") if done.returncode == 0 else None


def checkout_of(folder: Path) -> LocalCheckout:
    """Remembered briefly: asking git takes longer than a search does."""
    return _remembered(folder, int(time.monotonic() / _REMEMBER_SECONDS))


@lru_cache(maxsize=256)
def _remembered(folder: Path, _period: int) -> LocalCheckout:
    return inspect_checkout(folder)


def inspect_checkout(folder: Path) -> LocalCheckout:
    folder = folder.resolve()
    answer = git(folder, "rev-parse", "--show-toplevel", "--git-common-dir")
    if not answer or len(lines := answer.split("\n")) != 2:
        return LocalCheckout(folder, folder)
    root, common = Path(lines[0]).resolve(), (folder / lines[1]).resolve()
    # A download unpacked in an ignored folder is not part of the repository around it.
    if folder != root and git(root, "check-ignore", "--", str(folder)):
        return LocalCheckout(folder, folder)
    return LocalCheckout(root, common.parent if common.name == ".git" else common, _remote(root), is_git=True)


def _remote(root: Path) -> str | None:
    names = (git(root, "remote") or "").split()
    url = names and git(root, "remote", "get-url", "--", "origin" if "origin" in names else names[0])
    if url and url.startswith("."):
        url = str((root / url).resolve())
    with suppress(InvalidInput):
        return canonical_remote(url) if url else None
    return None
