"""What `cite` marked, quoted from the stored text and never from the kernel."""

from rlm_core import limits
from rlm_core.queries.texts import Span, Text, quotes
from rlm_core.text import Json


class Citations:
    def __init__(self) -> None:
        self._spans: dict[Span, None] = {}

    def add(self, start: int, end: int) -> None:
        if len(self._spans) < 10 * limits.CITATIONS:
            self._spans[start, end] = None

    def checked(self, text: Text) -> tuple[list[Json], list[str]]:
        """The evidence, and a note if any was dropped."""
        real = [(start, end) for start, end in self._spans if 0 <= start < min(end, text.chars)]
        # The later ones were made knowing more.
        kept = real[-limits.CITATIONS :]
        spans = sorted((start, min(end, start + limits.QUOTE_CHARS, text.chars)) for start, end in kept)
        quoted = zip(spans, quotes(text, spans), strict=True)
        evidence = [{"start": start, "end": end, "quote": quote} for (start, end), quote in quoted]
        dropped = len(self._spans) - len(real)
        return evidence, [f"Citations dropped for pointing outside the text: {dropped}."] if dropped else []
