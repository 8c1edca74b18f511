"""What a caller's disk says, as `rlm` adds it to a call. Models never see it."""

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from rlm_core import limits
from rlm_core.api.arguments import Arguments, Name, Offset, Place
from rlm_core.memory.anchors import ANCESTORS, ANCHORED_FILES, Anchors, Label, Patches
from rlm_core.projects.aliases import Locator
from rlm_core.redaction import redact


class GitState(Arguments):
    commit: Name
    branch: Name | None = None
    on_default_branch: bool
    # The rest needs a remote. `base` is the newest commit that it shares with the default branch.
    base: Name | None = None
    base_hashes: dict[Place, Name] = Field(default_factory=dict, max_length=limits.MEMORY_FILES)
    patches: Patches = Field(default_factory=list)
    # The starts of its latest commits' names, and the time of the oldest.
    ancestors: list[Name] = Field(default_factory=list, max_length=ANCESTORS)
    ancestors_since: Offset = 0


class Checkout(Arguments):
    root: Place
    git_root: Place
    remote_url: Place | None = None
    is_git: bool = False
    # For named files that took the disk to place, such as through a symlink: their paths relative to `root`.
    spellings: dict[Place, Place] = Field(default_factory=dict, max_length=limits.MEMORY_FILES)
    # By path relative to `root`.
    hashes: dict[Place, Name] = Field(default_factory=dict, max_length=limits.MEMORY_FILES)
    missing: list[Place] = Field(default_factory=list, max_length=limits.MEMORY_FILES)
    git: GitState | None = None
    anchors: dict[Place, Anchors] = Field(default_factory=dict, max_length=ANCHORED_FILES)
    # Each is a `path#Symbol` that the call names and the file lacks.
    unknown_symbols: list[Name] = Field(default_factory=list, max_length=ANCHORED_FILES)
    # By a note's id, how the work being recorded changed its code, or "" if it did not.
    checked_notes: dict[Name, Label] = Field(default_factory=dict, max_length=limits.MEMORY_FILES)

    @property
    def locator(self) -> Locator:
        return Locator(remote=self.remote_url, folder=self.git_root)

    @property
    def feature_branch(self) -> str | None:
        """The branch that is checked out, unless it is the default one."""
        git = self.git
        return redact(git.branch) if git and git.branch and not git.on_default_branch else None

    @property
    def branch_to_merge(self) -> str | None:
        """A feature branch whose work must wait. With no remote nobody else has the code, so none has to."""
        return self.feature_branch if self.remote_url else None


OptionalCheckout = SkipJsonSchema[Checkout | None]
