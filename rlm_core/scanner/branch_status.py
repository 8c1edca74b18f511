"""Whether a checkout speaks for its repository: is it on the default branch, and is it up to date?"""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from rlm_core import clock
from rlm_core.filemap.protocol import Revision
from rlm_core.scanner.checkout import LocalCheckout, git
from rlm_core.scanner.tree_diff import TreeDiff, tree_id
from rlm_core.text import Json

_USUAL_DEFAULTS = ("main", "master", "trunk")


class BranchStatus(NamedTuple):
    on_default_branch: bool
    is_outdated: bool = False
    # What `claim_scan` should note, if the map is to move to this checkout's commit.
    claim: Json | None = None
    # By tree, the commit that the map is then at. The scan stops if another moves it.
    revisions: Mapping[str, str] = {}


def branch_status(
    diff: TreeDiff, revisions: Mapping[str, Revision], *, force: bool = False, is_default: bool = False
) -> BranchStatus:
    """`is_default` is the user's word that HEAD is the default branch's."""
    checkout = diff.checkout
    if not (is_default or on_default_branch(checkout)):
        return BranchStatus(on_default_branch=False)
    if (own := _shared_revision(checkout, is_pushed=is_default)) is None:
        return BranchStatus(on_default_branch=True)
    # A fork has a remote of its own, but changes the same entries, so it goes by the same commit.
    seen = {tree: revisions[tree].commit for tree in diff.own_trees({}) & revisions.keys()}
    noted = [] if force else [revisions[tree] for tree in seen]
    if any(_is_behind(checkout, own, mapped) for mapped in noted):
        return BranchStatus(on_default_branch=True, is_outdated=True)
    # A clone can have pulled further than its own remote shows.
    if any(_includes(checkout, mapped.commit, own.commit) for mapped in noted):
        return BranchStatus(on_default_branch=True, revisions=seen)
    tree = min(seen, default=tree_id(checkout))
    claim = {"tree": tree, "revision": own.model_dump(), "seen": seen.get(tree)}
    return BranchStatus(on_default_branch=True, claim=claim, revisions={tree: own.commit})


def is_detached(checkout: LocalCheckout) -> bool:
    return git(checkout.root, "symbolic-ref", "--quiet", "HEAD") is None


def on_default_branch(checkout: LocalCheckout) -> bool:
    """A folder with no remote has only itself to go by, whatever its branch."""
    if not checkout.remote_url:
        return True
    root = checkout.root
    defaults = default_branches(root)
    if branch := git(root, "symbolic-ref", "--quiet", "--short", "HEAD"):
        return branch in defaults
    # CI checks out a commit, not a branch.
    here = git(root, "for-each-ref", "--points-at=HEAD", "--format=%(refname:lstrip=3)", "refs/remotes") or ""
    return bool(set(here.split()) & set(defaults))


def default_branches(root: Path) -> tuple[str, ...]:
    listing = git(
        root, "for-each-ref", "--format=%(refname:lstrip=2) %(symref:lstrip=3)", "refs/remotes/*/HEAD"
    )
    heads = dict(line.split() for line in (listing or "").splitlines() if len(line.split()) == 2)
    named = heads.get("origin/HEAD") or next(iter(heads.values()), None)
    return (named,) if named else _USUAL_DEFAULTS


def _shared_revision(checkout: LocalCheckout, *, is_pushed: bool = False) -> Revision | None:
    """The newest commit that teammates can have too. Unpushed ones would make every other clone look old."""
    if not checkout.remote_url:
        return None
    root = checkout.root
    # A branch that was pushed without -u has no upstream.
    pushed = ("@{upstream}", *(f"refs/remotes/origin/{branch}" for branch in default_branches(root)))
    commit = next(
        filter(None, (git(root, "merge-base", "HEAD", ref) for ref in pushed if not is_pushed)), "HEAD"
    )
    shown = git(root, "log", "-1", "--no-show-signature", "--format=%H %ct", commit, "--")
    name, _, seconds = (shown or "").partition(" ")
    return Revision(commit=name, seconds=int(seconds)) if seconds.isdecimal() else None


def _is_behind(checkout: LocalCheckout, own: Revision, mapped: Revision) -> bool:
    if _includes(checkout, "HEAD", mapped.commit):
        return False
    # A clone that is shallow or hasn't fetched can't look `mapped` up, so commit times decide. A commit dated
    # by a wrong clock must not freeze the map.
    return _includes(checkout, mapped.commit, own.commit) or own.seconds < mapped.seconds <= clock.now()


def _includes(checkout: LocalCheckout, commit: str, earlier: str) -> bool:
    """Whether `earlier` is `commit` or in its history. False if the clone lacks either."""
    # Any other look-up would make a partial clone download what it lacks.
    if git(checkout.root, "rev-list", "--no-walk", "--missing=allow-any", commit, earlier, "--") is None:
        return False
    return git(checkout.root, "merge-base", "--is-ancestor", earlier, commit) is not None
