"""A checkout's files as they are on disk and as they were in a commit, each read once."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from rlm_core import limits
from rlm_core.memory.anchors import Change
from rlm_core.redaction import redact, redact_source
from rlm_core.scanner.anchors.outline import Outline, short_hash, without_layout
from rlm_core.scanner.checkout import LocalCheckout, git, git_bytes
from rlm_core.scanner.content_hash import content_hash
from rlm_core.scanner.file_text import Skipped, read_bytes, source_text
from rlm_core.scanner.walk import is_secret
from rlm_core.text import shorten, storable


@dataclass(eq=False)
class Version:
    path: str
    raw: bytes

    @cached_property
    def hash(self) -> str:
        return content_hash(self.raw)

    @cached_property
    def text(self) -> str | None:
        """Redacted, since a line's hash would confirm a guess at it. None if binary, generated or secret."""
        with suppress(Skipped):
            return None if is_secret(self.path) else redact_source(source_text(self.path, self.raw))
        return None

    @cached_property
    def outline(self) -> Outline | None:
        return None if self.text is None else _outline(self.path, self.text)

    @cached_property
    def line_sizes(self) -> dict[str, int]:
        """By the line's hash."""
        lines = {without_layout(line) for line in (self.text or "").split("\n") if re.search(r"\w", line)}
        return {short_hash(line): len(line) for line in lines}


# An agent's calls name the same few files again and again.
_outline = lru_cache(maxsize=8)(Outline)


class Files:
    def __init__(self, checkout: LocalCheckout) -> None:
        self.checkout = checkout
        self.on_disk = lru_cache(maxsize=256)(self._on_disk)
        self.last_commit = lru_cache(maxsize=None)(self._last_commit)
        self.at = lru_cache(maxsize=64)(self._at)

    def _on_disk(self, path: str) -> Version | None:
        """Any teammate can write a memory's paths, so none may lead out of the checkout."""
        with suppress(OSError, RuntimeError, ValueError, Skipped):
            file = (self.checkout.root / path).resolve()
            if not Path(path).is_absolute() and file.is_relative_to(self.checkout.root) and file.is_file():
                return Version(path, read_bytes(str(file)))
        return None

    def _at(self, commit: str, path: str) -> Version | None:
        raw = (
            git_bytes(self.checkout.root, "cat-file", "blob", f"{commit}:{path}")
            if self.checkout.is_git
            else None
        )
        return Version(path, raw) if raw is not None and len(raw) <= limits.SOURCE_FILE_BYTES else None

    def _last_commit(self, revision: str, path: str = "") -> Change | None:
        """The last that brought a change to the file onto this branch. With no path, `revision` itself."""
        options = ("-1", "--first-parent", "--no-patch", "--no-show-signature", "--format=%H%n%cI%n%an%n%s")
        paths = [f":(literal){path}"] if path else []
        if not (
            shown := self.checkout.is_git and git(self.checkout.root, "log", *options, revision, "--", *paths)
        ):
            return None
        commit, date, author, subject = [*storable(shown).split("\n", 3), "", ""][:4]
        return Change(
            commit=commit, date=date, author=shorten(author, 80), subject=shorten(redact(subject), 120)
        )
