"""What ties a memory to its code and to its branch, as it is stored. It holds hashes, never source."""

import re
from typing import Annotated

from pydantic import BaseModel, Field

from rlm_core import limits

# A line's hash is this many hex digits: enough to tell lines apart, and too few to give one back.
HASH_CHARS = 6
ANCHOR_LINES = 120
FILE_ANCHORS = 8
PATCH_FILES = 6
PATCH_LINES = 10
# A note's later files are followed by their content alone.
ANCHORED_FILES = 20
# Of a note's summary and of its content: how much is read to find its places.
TOPIC_CHARS = 1500
# The recent commits that a checkout names, to show how up to date it is.
ANCESTORS = 100
# How many memories one can be waiting to supersede.
WAITING_LINKS = 20

_NAMED = re.compile(r"(.+\.\w+)#([^\W\d][^#/\\]{0,150}|[$_]\w{0,150})|(.*\w\w)#([^\W\d]\w{0,150})")

Label = Annotated[str, Field(max_length=limits.NAME_CHARS)]
LineNumber = Annotated[int, Field(ge=0, lt=2**31)]
# The hashes of several lines, joined.
LineHashes = Annotated[str, Field(pattern="^[0-9a-f]*$", max_length=HASH_CHARS * ANCHOR_LINES)]
# The length of a place's text, how many of its lines come before the anchor's, and its hash.
Verbatim = tuple[LineNumber, LineNumber, Label]


class Anchor(BaseModel, frozen=True, defer_build=True, extra="allow"):
    """A place in a file that a memory is about."""

    # The function, class or section around it.
    symbol: Label | None = None
    # Where it was last seen. 0 if it is the whole file.
    line: LineNumber
    lines: LineHashes
    # Which of `lines` the memory's own words point at. None do if the writer named the symbol.
    keys: list[LineNumber] = Field([], max_length=ANCHOR_LINES)
    # Of the whole symbol, if any change to it counts.
    digest: Label | None = None
    # Of the text in which it last held.
    verbatim: Verbatim | None = None


Anchors = Annotated[list[Anchor], Field(max_length=FILE_ANCHORS)]


class Change(BaseModel, frozen=True, defer_build=True, extra="allow"):
    """Why a file is marked: where it changed, and in which commit. Each part is there if it is known."""

    symbol: Label | None = None
    line: LineNumber | None = None
    # The place is no longer in the file.
    removed: bool | None = None
    commit: Label | None = None
    subject: Label | None = None
    author: Label | None = None
    date: Label | None = None
    uncommitted: bool | None = None
    # The clone lacked the history to tell: it happened in `commit` or before.
    approximate: bool | None = None
    # A missing file was never in this history, but this local branch has it.
    branch: Label | None = None


class Patch(BaseModel, frozen=True, defer_build=True, extra="allow"):
    """A sample of what a branch did to a file, by which its work is known after a squash or a rebase."""

    path: str = Field(max_length=limits.LOCATOR_CHARS)
    added: LineHashes = ""
    removed: LineHashes = ""


Patches = Annotated[list[Patch], Field(max_length=PATCH_FILES)]


class Origin(BaseModel, frozen=True, defer_build=True, extra="allow"):
    """Where a memory was written."""

    branch: Label | None = None
    commit: Label | None = None
    # The rest is kept only until the branch is merged. `base` is where it left the default branch.
    base: Label | None = None
    patches: Patches | None = None
    # The memories that this one supersedes then.
    supersedes: list[Label] | None = None


def split_hashes(joined: str) -> list[str]:
    return [joined[start : start + HASH_CHARS] for start in range(0, len(joined), HASH_CHARS)]


def split_symbol(named: str) -> tuple[str, str | None]:
    """`src/db.py#Pool.get` is a path and a symbol. `C#/app.cs` and `notes#2.txt` are only paths."""
    found = _NAMED.fullmatch(named)
    return (
        (found[1] or found[3], (found[2] or found[4]).replace("::", ".").removesuffix("()"))
        if found
        else (named, None)
    )
