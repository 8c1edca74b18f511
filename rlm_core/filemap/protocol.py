"""What a scanner and the map tell each other. No source text is in it."""

from typing import Annotated, NamedTuple

from pydantic import BaseModel, Field

from rlm_core import limits
from rlm_core.errors import NewerFormat
from rlm_core.filemap.symbol import PASSAGES

# Raised when a server of the last format would lose what a scan sends. A server reads every older format.
SCAN_FORMAT = 2
# Raised when the scanner learns something new, so that unchanged files are read again.
SCANNER_VERSION = 3


_Short = Annotated[str, Field(max_length=limits.NAME_CHARS)]
_Count = Annotated[int, Field(ge=0, lt=2**40)]
PassageFlags = Annotated[int, Field(ge=0, lt=2**PASSAGES)]


class ScannedFile(BaseModel, frozen=True, defer_build=True):
    path: str
    hash: _Short
    description: _Short
    keywords: list[_Short] = Field(max_length=limits.KEYWORDS)
    component_type: _Short
    feature_area: _Short
    # The fields of a `Symbol`. Format 1 has only the first two.
    symbols: list[tuple[_Short, _Count, _Short, _Count, _Count] | tuple[_Short, _Count]] = Field(
        max_length=limits.FILE_SYMBOLS
    )
    # Newest first. The map keeps the older ones that it has.
    commits: list[tuple[_Count, _Short]] = Field(max_length=limits.FILE_COMMITS)
    # As written, not stemmed.
    words: dict[str, _Count] = Field(max_length=limits.FILE_WORDS)
    # Format 1 has none of the rest. The last line of each passage, and for each word those that hold it.
    passages: list[_Count] = Field([], max_length=PASSAGES)
    in_passages: list[PassageFlags] = Field([], max_length=limits.FILE_WORDS)
    # The time of its last commit or, outside git, of its last change on disk. 0 if unknown.
    changed_seconds: int = Field(0, ge=0, lt=2**36)


class Revision(BaseModel, frozen=True, defer_build=True):
    """The commit of the default branch that a repository was last scanned at."""

    commit: str = Field(pattern="^[0-9a-f]+$", max_length=limits.NAME_CHARS)
    seconds: _Count


class KnownFile(NamedTuple):
    """What a scanner needs to know of an entry, to send only what has changed."""

    hash: str | None
    scanner: int
    last_commit_seconds: int
    tree: str
    branch_only: bool
    gone: bool
    # A person has described it, or a model has described this very content.
    described: bool
    component_type: str
    feature_area: str

    def is_current(self, hash: str) -> bool:
        """Whether it was made from this content, by a scanner no older than this one."""
        return self.hash == hash and self.scanner >= SCANNER_VERSION


def require_format(scan_format: int) -> None:
    if scan_format > SCAN_FORMAT:
        raise NewerFormat("Your `rlm` scans in a newer format than this server reads.", "Upgrade the server.")
