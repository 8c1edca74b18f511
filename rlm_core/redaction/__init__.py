"""Takes secrets out of text before it is stored, logged or shown to a model."""

import re
import string
from collections.abc import Iterator
from typing import Any

from rlm_core.redaction.rules import HINTS, KNOWN_KEY, PRIVATE_KEY, Rule, rules

# "key" is a hint too, except where it is plainly a variable, as it is in most code.
_KEY_TO_LINE_END = re.compile(rb"key(?:(?<=[\w-]key)|(?<=[?&;]key)|(?=:| (?:is|was|to|for|of|in|on|\())).*")
# Every key of a known format has a run of this many of these characters.
_KEY_RUN = b"a" * 15
_AS_RUNS = bytes.maketrans((string.ascii_lowercase + string.digits + "_-").encode(), b"a" * 38)


class Redactor:
    """Call it on each text of one write. `kinds` is then what to tell the writer."""

    def __init__(self, kinds: list[str] | None = None) -> None:
        self.kinds = [] if kinds is None else kinds

    def __call__(self, text: str) -> str:
        for rule in rules():
            text = self._apply(rule, text)
        return text

    def within(self, value: Any) -> Any:
        """The same for every string in a JSON value."""
        if isinstance(value, dict):
            return {key: self.within(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.within(item) for item in value]
        return self(value) if isinstance(value, str) else value

    def _apply(self, rule: Rule, text: str) -> str:
        kind, pattern, applies = rule

        def replace(match: re.Match[str]) -> str:
            if not applies(match):
                return match[0]
            if kind not in self.kinds:
                self.kinds.append(kind)
            start, end = match.span("secret")
            return f"{text[match.start() : start]}[REDACTED]{text[end : match.end()]}"

        return pattern.sub(replace, text)


def redact(text: str) -> str:
    return Redactor()(text)


def redact_source(text: str) -> str:
    """Like `redact`, but lines keep their numbers, and a long text takes a fraction of the time."""
    if "PRIVATE KEY" in text:
        text = re.sub(PRIVATE_KEY, lambda key: "[REDACTED]" + "\n" * key[0].count("\n"), text)
    spans = _lines_with_hints(text)
    suspects = "\n".join(text[start:end] for start, end in spans)
    if (clean := redact(suspects)) == suspects:
        return text
    pieces, position = [], 0
    for (start, end), line in zip(spans, clean.split("\n"), strict=True):
        pieces += [text[position:start], line]
        position = end
    return "".join([*pieces, text[position:]])


def _lines_with_hints(text: str) -> list[tuple[int, int]]:
    # One byte for each character, so that places in it are places in the text.
    lowered = text.encode("ascii", "replace").lower() + b"\n"
    spans = {span for hint in HINTS for span in _lines_with(lowered, hint)}
    for key in _KEY_TO_LINE_END.finditer(lowered):
        spans.add((lowered.rfind(b"\n", 0, key.start()) + 1, key.end()))
    known_key = re.compile(KNOWN_KEY)
    long_runs = _lines_with(lowered.translate(_AS_RUNS), _KEY_RUN)
    return sorted(spans.union(span for span in long_runs if known_key.search(text, *span)))


def _lines_with(text: bytes, hint: bytes) -> Iterator[tuple[int, int]]:
    end = 0
    while (found := text.find(hint, end)) >= 0:
        end = text.find(b"\n", found)
        yield text.rfind(b"\n", 0, found) + 1, end
