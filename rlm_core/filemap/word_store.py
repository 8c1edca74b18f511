"""The words of files, many to a blob. Each is compressed alone, so one can be read without the rest."""

import logging
import secrets
import zlib
from collections import defaultdict
from collections.abc import Collection, Mapping

from pydantic_core import from_json, to_json

from rlm_core import clock
from rlm_core.filemap.entry import BlobRange
from rlm_core.storage.port import BlobStore
from rlm_core.text import Json

logger = logging.getLogger(__name__)

# A blob is written before the commits that name it, and read after an entry that named it.
_GRACE_SECONDS = 86400


class WordStore:
    def __init__(self, blobs: BlobStore) -> None:
        self._blobs = blobs

    def write(self, project_id: str, words: Mapping[str, Json]) -> dict[str, BlobRange]:
        name, body, places = secrets.token_hex(8), bytearray(), {}
        for path, data in words.items():
            member = zlib.compress(to_json(data), 1)
            places[path] = BlobRange(name, len(body), len(member))
            body += member
        if body:
            self._blobs.put(_folder(project_id) + name, bytes(body))
        return places

    def read(self, project_id: str, places: Mapping[str, BlobRange]) -> dict[str, Json]:
        """Without those that are missing or damaged: such a file is still found by its path and symbols."""
        by_blob: dict[str, dict[str, BlobRange]] = defaultdict(dict)
        for path, place in places.items():
            by_blob[place.blob][path] = place
        words: dict[str, Json] = {}
        for name, members in by_blob.items():
            try:
                words |= self._members(_folder(project_id) + name, members)
            except zlib.error:
                logger.warning("The words in %s are missing or damaged. Run `rlm index --rescan`.", name)
        return words

    def sweep(self, project_id: str, in_use: Collection[str]) -> int:
        folder, before = _folder(project_id), clock.now() - _GRACE_SECONDS
        old = [blob.key for blob in self._blobs.list(folder) if blob.modified_at < before]
        unused = [key for key in old if key.removeprefix(folder) not in in_use]
        for key in unused:
            self._blobs.delete(key)
        return len(unused)

    def _members(self, key: str, members: Mapping[str, BlobRange]) -> dict[str, Json]:
        first = min(place.start for place in members.values())
        body = b""
        if stream := self._blobs.open(key, first):
            with stream:
                body = stream.read(max(place.start + place.length for place in members.values()) - first)
        return {
            path: from_json(zlib.decompress(body[start - first : start - first + length]))
            for path, (_, start, length) in members.items()
        }


def words_key(project_id: str, place: BlobRange) -> str:
    return _folder(project_id) + place.blob


def _folder(project_id: str) -> str:
    return f"projects/{project_id}/words/"
