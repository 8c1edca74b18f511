"""How a folder on this disk differs from the map."""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import PurePosixPath

from rlm_core import limits
from rlm_core.filemap.protocol import KnownFile
from rlm_core.scanner import history
from rlm_core.scanner.checkout import LocalCheckout
from rlm_core.scanner.content_hash import content_hash
from rlm_core.scanner.disk import Progress
from rlm_core.scanner.file_text import Skipped, read_bytes, require_source
from rlm_core.scanner.walk import Scope, Walk, walk

_EMPTY = content_hash(b"")
_NOT_LOOKED_AT = ("excluded", "unreadable")


def tree_id(checkout: LocalCheckout) -> str:
    return hashlib.sha256(os.fsencode(checkout.remote_url or checkout.git_root)).hexdigest()[:8]


@dataclass
class TreeDiff:
    checkout: LocalCheckout
    scope: Scope
    known: Mapping[str, KnownFile]
    found: Walk
    # Of each file that belongs in the map.
    hashes: dict[str, str] = field(default_factory=dict)
    truncated: bool = False

    @classmethod
    def of(
        cls,
        checkout: LocalCheckout,
        scope: Scope,
        known: Mapping[str, KnownFile],
        max_files: int = limits.PROJECT_FILES,
        progress: Progress | None = None,
    ) -> "TreeDiff":
        diff = cls(checkout, scope, known, walk(scope, history.ignore_files(checkout)))
        for done, (path, place) in enumerate(diff.found.files.items()):
            if progress and done % 500 == 0:
                progress("Reading files", done, len(diff.found.files))
            diff._read(path, place)
            if len(diff.hashes) > max_files:
                diff.hashes = dict(islice(diff.hashes.items(), max_files))
                diff.truncated = True
                break
        return diff

    def _read(self, path: str, place: str) -> None:
        try:
            raw = read_bytes(place)
            hash = content_hash(raw)
            # An older scanner may have taken what this one skips.
            if path not in self.known or not self.known[path].is_current(hash):
                require_source(path, raw)
            self.hashes[path] = hash
        except Skipped as reason:
            self.found.skipped[path] = str(reason)

    def unmapped(self) -> list[str]:
        return [path for path in self.hashes if path not in self.known or self.known[path].gone]

    def changed(self) -> list[str]:
        live = ((path, self.known[path]) for path in self.hashes if path in self.known)
        return [path for path, known in live if not known.gone and known.hash != self.hashes[path]]

    def absent(self) -> list[str]:
        """Entries that were looked for, and aren't on disk."""
        unseen = [path for path in self._looked_for() if not self.found.why_skipped(path)]
        hidden = [path for path in self._looked_for() if self.found.why_skipped(path)]
        absent = unseen + [path for path in hidden if not os.path.lexists(self.scope.root / path)]
        left_out = Walk(skipped=dict.fromkeys(history.left_out(self.checkout) if absent else (), "left out"))
        return [path for path in absent if not left_out.why_skipped(path)]

    def now_skipped(self) -> list[str]:
        """Files that an earlier scan read, and that have since become ignored, generated or the like."""
        skipped = (path for path in self._looked_for() if self.found.why_skipped(path))
        return [path for path in skipped if self.known[path].hash and os.path.lexists(self.scope.root / path)]

    def _looked_for(self) -> list[str]:
        if self.truncated:
            return []
        return [
            path
            for path in self.known
            if path not in self.hashes and self.scope.covers(path) and not self._is_in_ignored_clone(path)
            if self.found.why_skipped(path) not in _NOT_LOOKED_AT
        ]

    def _is_in_ignored_clone(self, path: str) -> bool:
        """Such a file is in the map because someone asked for it by name."""
        folders = (self.scope.root / folder for folder in PurePosixPath(path).parents[:-1])
        return self.found.why_skipped(path) == "ignored" and any(
            os.path.lexists(folder / ".git" / "HEAD") for folder in folders
        )

    def renames(self, absent: Iterable[str], by_git: Mapping[str, str]) -> dict[str, str]:
        """What git saw, and then files whose content turns up under exactly one new path."""
        absent = list(absent)
        renames = {old: by_git[old] for old in absent if by_git.get(old) in self.hashes}
        olds = {old: self.known[old].hash for old in absent if self.known[old].hash}
        news = {path: hash for path, hash in self.hashes.items() if not self._is_settled(path)}
        keys: tuple[Callable[[str, str | None], object], ...] = (
            lambda path, hash: (hash, path.rpartition("/")[2]),
            lambda path, hash: hash if hash != _EMPTY else path,
        )
        for key in keys:
            taken = set(renames.values())
            sources = _unique({old: key(old, hash) for old, hash in olds.items() if old not in renames})
            targets = _unique({new: key(new, hash) for new, hash in news.items() if new not in taken})
            renames |= {old: targets[shared] for shared, old in sources.items() if shared in targets}
        return renames

    def _is_settled(self, path: str) -> bool:
        known = self.known.get(path)
        return bool(known and known.hash and not known.gone and not known.branch_only)

    def own_trees(self, renames: Mapping[str, str]) -> set[str]:
        """The trees that this folder speaks for: a moved folder still does, a sibling repository doesn't."""
        mapped: Counter[str] = Counter()
        here: Counter[str] = Counter()
        for path, known in self.known.items():
            if not known.gone and path.startswith(self.scope.prefix):
                mapped[known.tree] += 1
                here[known.tree] += path in self.hashes or path in renames
        return {"", tree_id(self.checkout), *(tree for tree in mapped if 2 * here[tree] > mapped[tree])}


def _unique(keys: Mapping[str, object]) -> dict[object, str]:
    """The keys that only one path has."""
    paths = defaultdict(list)
    for path, key in keys.items():
        paths[key].append(path)
    return {key: found[0] for key, found in paths.items() if len(found) == 1}
