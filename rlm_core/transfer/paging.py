"""How much of an import or export goes in one request."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from rlm_core import limits
from rlm_core.batches import packed
from rlm_core.text import to_json

T = TypeVar("T")


def pages(items: Iterable[T]) -> Iterator[list[T]]:
    return packed(
        items,
        limits.TRANSFER_PAGE_LINES,
        lambda item: len(to_json(item).encode()),
        limits.TRANSFER_PAGE_BYTES,
    )
