"""What a checkout has done since it left the default branch, and whether such work has been merged."""

import time
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property, lru_cache
from itertools import islice

from rlm_core import limits
from rlm_core.memory.anchors import ANCESTORS, PATCH_FILES, PATCH_LINES, Origin, Patch, split_hashes
from rlm_core.redaction import redact
from rlm_core.scanner.anchors.versions import Files, Version
from rlm_core.scanner.branch_status import default_branches, on_default_branch
from rlm_core.scanner.checkout import LocalCheckout, git
from rlm_core.text import Json, shorten

_REMEMBER_SECONDS = 30
_FILES_SAMPLED = 30
_BRANCH_CHARS = 100
# Review changes some lines of a branch, and another branch may add one of them by chance.
_SHARE_MERGED = 0.6


def head_state(checkout: LocalCheckout) -> Json | None:
    """A `GitState` without what depends on a call's files. Most of it is remembered briefly."""
    head = checkout.is_git and git(checkout.root, "rev-parse", "HEAD", "--symbolic-full-name", "HEAD")
    return _state_at(checkout, head, int(time.monotonic() / _REMEMBER_SECONDS)) if head else None


@lru_cache(maxsize=1024)
def hash_at(checkout: LocalCheckout, commit: str, path: str) -> str | None:
    version = Files(checkout).at(commit, path)
    return version.hash if version else None


def branch_patches(files: Files, base: str, paths: Iterable[str], *, or_any: bool) -> list[Patch]:
    """What the branch has done to these files. With `or_any`, to any others if it left these alone."""
    patches = _patches(files, base, None, paths)
    return (
        patches
        if patches or not or_any
        else _patches(files, base, None, _differing(files.checkout, "--cached", base))
    )


def branch_that_added(files: Files, path: str) -> str | None:
    """A local branch with a file that HEAD never had. With no remote, scans go from one branch to another."""
    checkout = files.checkout
    if not checkout.is_git or checkout.remote_url or files.last_commit("HEAD", path):
        return None
    refs = git(checkout.root, "for-each-ref", "--no-merged=HEAD", "--format=%(refname)", "refs/heads") or ""
    ref = next((ref for ref in refs.split() if files.at(ref, path)), None)
    return ref and shorten(redact(ref.removeprefix("refs/heads/")), _BRANCH_CHARS)


@lru_cache(maxsize=32)
def _state_at(checkout: LocalCheckout, head: str, _period: int) -> Json:
    commit, _, ref = head.partition("\n")
    branch = ref.removeprefix("refs/heads/")[: limits.NAME_CHARS] if ref.startswith("refs/heads/") else None
    root, defaults = checkout.root, default_branches(checkout.root)
    is_default = on_default_branch(checkout) if checkout.remote_url else branch in defaults
    state = {"commit": commit, "branch": branch, "on_default_branch": is_default}
    if not checkout.remote_url:
        return state
    patterns = [f"refs/remotes/*/{name}" for name in defaults]
    # A branch may start from commits of the default branch that haven't been pushed.
    patterns += [] if is_default else [f"refs/heads/{name}" for name in defaults]
    tips = (git(root, "for-each-ref", "--format=%(objectname)", *patterns) or "").split()
    log = git(root, "log", f"-{ANCESTORS}", "--no-show-signature", "--format=%H %ct", commit, "--") or ""
    ancestors = [line.split() for line in log.splitlines()]
    return state | {
        "base": (git(root, "merge-base", commit, *tips) if tips else None) or commit,
        "ancestors": [name[:12] for name, _ in ancestors],
        "ancestors_since": min((int(seconds) for _, seconds in ancestors), default=0),
    }


def _differing(checkout: LocalCheckout, *revisions: str) -> list[str]:
    """Never of the work tree: that diff would run the repository's own filters."""
    listing = git(
        checkout.root, "diff", "--name-only", "-z", "--no-renames", "--no-ext-diff", *revisions, "--"
    )
    return [path for path in (listing or "").split("\0") if path]


def _patches(files: Files, base: str, tip: str | None, paths: Iterable[str]) -> list[Patch]:
    """From `base` to `tip`, or to the disk."""
    versions = (
        (path, files.at(base, path), files.at(tip, path) if tip else files.on_disk(path))
        for path in islice(paths, _FILES_SAMPLED)
    )
    changed = (
        _patch(path, old, new) for path, old, new in versions if (old and old.hash) != (new and new.hash)
    )
    return list(islice((patch for patch in changed if patch.added or patch.removed), PATCH_FILES))


def _patch(path: str, old: Version | None, new: Version | None) -> Patch:
    def only_in(one: Mapping[str, int], other: Mapping[str, int]) -> str:
        # The longest lines are the least likely to turn up by chance.
        return "".join(sorted(one.keys() - other.keys(), key=lambda line: (-one[line], line))[:PATCH_LINES])

    before, after = old.line_sizes if old else {}, new.line_sizes if new else {}
    added = only_in(after, before)
    return Patch(path=path, added=added, removed="" if added else only_in(before, after))


class Merges:
    """Asked in a checkout of the default branch, where the files at `changed` are new to the map."""

    def __init__(self, files: Files, changed: Collection[str], renames: Mapping[str, str]) -> None:
        self._files = files
        self._changed = set(changed)
        self._renames = renames
        self._by_tip: dict[str, bool] = {}

    def is_merged(self, origin: Origin) -> bool:
        """A merge keeps commits. A squash or a rebase keeps only lines, and a shallow clone shows no more."""
        if origin.commit != origin.base and origin.commit in self._commits:
            return True
        if self._holds(origin.patches or []):
            return True
        # The branch may have moved on since.
        tips = self._tips.get(origin.branch or "", set()) - {origin.base or ""}
        return any(self._tip_is_merged(tip) for tip in tips)

    def _holds(self, patches: list[Patch]) -> bool:
        added, removed = [], []
        for patch in patches:
            version = self._files.on_disk(patch.path) or self._files.on_disk(
                self._renames.get(patch.path, "")
            )
            lines = version.line_sizes if version else {}
            added += [line in lines for line in split_hashes(patch.added)]
            removed += [line not in lines for line in split_hashes(patch.removed)]
        signs = added or removed
        return bool(signs) and sum(signs) >= _SHARE_MERGED * len(signs)

    def _tip_is_merged(self, tip: str) -> bool:
        if self._changed and tip not in self._by_tip:
            self._by_tip[tip] = self._brought_the_changes(tip)
        return self._by_tip.get(tip, False)

    def _brought_the_changes(self, tip: str) -> bool:
        checkout = self._files.checkout
        if tip in self._commits:
            # A branch that was only brought up to date is in the history too.
            return not self._changed.isdisjoint(_differing(checkout, f"{tip}^", tip))
        base = git(checkout.root, "merge-base", "HEAD", tip)
        paths = _differing(checkout, base, tip) if base else []
        return bool(
            base
            and self._changed.intersection(paths)
            and self._holds(_patches(self._files, base, tip, paths))
        )

    @cached_property
    def _commits(self) -> set[str]:
        return set(
            (
                git(self._files.checkout.root, "rev-list", f"-{limits.HISTORY_COMMITS}", "HEAD", "--") or ""
            ).split()
        )

    @cached_property
    def _tips(self) -> dict[str, set[str]]:
        """By a branch's name, here and on any remote."""
        listing = git(
            self._files.checkout.root,
            "for-each-ref",
            "--format=%(objectname) %(refname)",
            "refs/heads",
            "refs/remotes",
        )
        tips: dict[str, set[str]] = {}
        for commit, ref in (line.split(" ", 1) for line in (listing or "").split("\n") if line):
            name = ref.split("/", 2 if ref.startswith("refs/heads/") else 3)[-1]
            tips.setdefault(name, set()).add(commit)
        return tips
