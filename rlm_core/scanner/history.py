"""What git knows of a checkout's files: the commits that touched them, and their earlier names."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from rlm_core import clock, limits
from rlm_core.filemap.entry import Commit
from rlm_core.limits import NAME_CHARS
from rlm_core.redaction import redact
from rlm_core.scanner.checkout import LocalCheckout, git
from rlm_core.text import shorten

# A commit that touches more says little about any one of its files.
_SWEEPING_COMMIT_FILES = 30
_REVERTS = re.compile(r"This reverts commit ([0-9a-f]{40,64})")
_PATHS_NAMED = 100
_PLAIN_OUTPUT = ("--name-status", "-z", "--no-ext-diff", "--no-textconv", "--no-color")


@dataclass
class History:
    # By present path, newest first.
    commits: dict[str, list[Commit]] = field(default_factory=lambda: defaultdict(list))
    # Each path whose file was last seen being renamed, with what it is called now.
    renames: dict[str, str] = field(default_factory=dict)
    # By present path, the time of its last commit, however many files that touched.
    changed: dict[str, int] = field(default_factory=dict)
    # There are older commits than those read.
    is_cut_short: bool = False
    # What the file at each path, as of the change being read, is called now.
    _now: dict[str, str] = field(default_factory=dict)

    def note(self, commit: Commit | None, changes: str) -> None:
        """Called from the newest change to the oldest."""
        touched = [(old, self._now.setdefault(new, new)) for old, new in _changes(changes)]
        for old, now in touched:
            if commit:
                self.changed.setdefault(now, commit.seconds)
            if old:
                # A path that was used again since has a story of its own.
                if old not in self._now:
                    self.renames[old] = now
                self._now[old] = now
            if (
                commit
                and len(touched) <= _SWEEPING_COMMIT_FILES
                and len(self.commits[now]) < limits.FILE_COMMITS
            ):
                self.commits[now].append(commit)


def read_history(checkout: LocalCheckout) -> History:
    history = History()
    if not checkout.is_git:
        return history
    root = checkout.root
    # In a partial clone, comparing contents would download them.
    renames = "-M100%" if git(root, "config", "--get-regexp", r"^remote\..*\.promisor$") else "-M"
    # What is staged, and no more: a diff of the work tree would run the repository's own filters.
    history.note(None, git(root, "diff", "--cached", renames, *_PLAIN_OUTPUT) or "")
    options = (
        f"-{limits.HISTORY_COMMITS}",
        "--no-merges",
        "--no-show-signature",
        "--format=%x01%H %ct %p%x02%s%x02%b",
    )
    records = (git(root, "log", *options, renames, *_PLAIN_OUTPUT) or "").split("\x01")[1:]
    history.is_cut_short = len(records) >= limits.HISTORY_COMMITS
    reverted: set[str] = set()
    for record in records:
        header, _, changes = record.partition("\0")
        if found := re.fullmatch(r"(\w+) (\d+) (.*?)\x02(.*?)\x02(.*)", header, re.DOTALL):
            name, seconds, parents, subject, body = found.groups()
            commit = Commit(int(seconds), shorten(redact(subject), NAME_CHARS))
            if name in reverted:
                commit = commit.as_reverted()
            else:
                reverted.update(_REVERTS.findall(body))
            # The oldest commit of a shallow clone seems to add every file.
            history.note(commit if parents or not _is_shallow(root) else None, changes.lstrip("\n"))
    return history


def change_times(checkout: LocalCheckout, history: History, places: Mapping[str, str]) -> dict[str, int]:
    """When each of these files last changed, where that is known: by git or, without it, by the disk."""
    times = dict(history.changed)
    if not checkout.is_git:
        for path, place in places.items():
            with suppress(OSError):
                times[path] = int(os.stat(place).st_mtime)  # noqa: PTH116
    elif history.is_cut_short and (old := (places.keys() - times.keys()) & tracked_paths(checkout.root)):
        named = [f":(literal){path}" for path in old] if len(old) <= _PATHS_NAMED else []
        options = ("--no-merges", "--no-show-signature", "--no-renames", "--format=%x01%ct", *_PLAIN_OUTPUT)
        for record in (git(checkout.root, "log", *options, "--", *named, timeout_seconds=20) or "").split(
            "\x01"
        ):
            seconds, _, changes = record.partition("\0")
            for _, path in _changes(changes.lstrip("\n")) if seconds.isdecimal() else ():
                times.setdefault(path, int(seconds))
    now = int(clock.now())
    return {path: min(max(times[path], 0), now) for path in places if path in times}


def _is_shallow(root: Path) -> bool:
    return git(root, "rev-parse", "--is-shallow-repository") == "true"


def _changes(output: str) -> Iterator[tuple[str | None, str]]:
    """Each path, after its old one if it was renamed."""
    fields = iter(unicodedata.normalize("NFC", output).split("\0"))
    for status in fields:
        old = next(fields, "") if status.startswith("R") else None
        if path := next(fields, ""):
            yield old, path


def ignore_files(checkout: LocalCheckout) -> list[Path]:
    """Where git finds ignore rules outside the work tree."""
    if not checkout.is_git:
        return []
    users = git(checkout.root, "config", "--path", "core.excludesFile")
    users = users or str(Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git", "ignore").expanduser())
    own = git(checkout.root, "rev-parse", "--git-path", "info/exclude")
    return [checkout.root / path for path in (users, own) if path]


def left_out(checkout: LocalCheckout) -> set[str]:
    """Files and submodules that are in the repository, but that this checkout never fetched or unpacked."""
    listing = git(checkout.root, "ls-files", "-z", "-t", "--stage") if checkout.is_git else None
    rows = (row.partition("\t") for row in unicodedata.normalize("NFC", listing or "").split("\0"))
    return {
        path
        for about, _, path in rows
        if about.startswith("S ") or (" 160000 " in about and not (checkout.root / path / ".git").exists())
    }


def tracked_paths(folder: Path) -> set[str]:
    """The files that git tracks under a folder, in submodules too, and their folders with a closing slash."""
    listing = git(folder, "ls-files", "-z", "--recurse-submodules") or ""
    paths = folders = set(unicodedata.normalize("NFC", listing).split("\0"))
    while folders := {path.rpartition("/")[0] for path in folders} - {""}:
        paths |= {f"{folder}/" for folder in folders}
    return paths
