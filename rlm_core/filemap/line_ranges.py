"""Which lines of a hit to read: the symbols that match, and the passage where the request's words meet."""

from bisect import bisect_left
from collections.abc import Sequence

from rlm_core.filemap.symbol import Symbol

# First and last lines.
Spans = tuple[tuple[int, int], ...]

_LONGEST_SYMBOL = 100
# No further span is added past this many lines.
_MOST_LINES = 160
_MOST_SPANS = 3
# Spans this close are read as one.
_GAP = 5


class Passages:
    def __init__(self, ends: Sequence[int], worth: Sequence[float]) -> None:
        self._ends = ends
        self._worth = list(worth[: len(ends)])

    def share_at(self, line: int) -> float:
        """How well the passage around a line matches, against the file's best one."""
        place = bisect_left(self._ends, line)
        return self._worth[place] / (max(self._worth) or 1) if place < len(self._worth) else 0

    def best(self) -> Spans:
        """Nothing if they all match alike, as when only the path does."""
        if len(set(self._worth)) < 2 and len(self._worth) != 1:
            return ()
        place = self._worth.index(max(self._worth))
        return ((self._ends[place - 1] + 1 if place else 1, self._ends[place]),)


def lines_to_read(symbols: Sequence[Symbol], passages: Passages) -> Spans:
    """`symbols` has the best first. A long one, such as a whole class, comes last, and only its start."""
    spans = [(symbol.start, symbol.end) for symbol in symbols if 0 < symbol.start <= symbol.end]
    short = [(start, end) for start, end in spans if end - start < _LONGEST_SYMBOL]
    starts = [(start, start + _LONGEST_SYMBOL // 2) for start, end in spans if (start, end) not in short]
    chosen: list[tuple[int, int]] = []
    for span in [*short[:1], *passages.best(), *short[1:], *starts]:
        wider = _with(chosen, span)
        if not chosen or (
            len(wider) <= _MOST_SPANS and sum(end - start for start, end in wider) < _MOST_LINES
        ):
            chosen = wider
    return tuple(chosen)


def _with(spans: list[tuple[int, int]], new: tuple[int, int]) -> list[tuple[int, int]]:
    near = [span for span in spans if span[0] - _GAP <= new[1] and new[0] <= span[1] + _GAP]
    joined = min(start for start, _ in [new, *near]), max(end for _, end in [new, *near])
    return list(dict.fromkeys(joined if span in (new, *near) else span for span in [*spans, new]))
