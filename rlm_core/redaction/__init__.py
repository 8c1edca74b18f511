"""Takes secrets out of text before it is stored, logged or shown to a model."""

import re
from typing import Any

from rlm_core.redaction.hints import HintedLines, Span
from rlm_core.redaction.rules import PRIVATE_KEY, Rule, rules


class Redactor:
    """Call it on each text of one write. `kinds` is then what to tell the writer."""

    def __init__(self, kinds: list[str] | None = None) -> None:
        self.kinds = [] if kinds is None else kinds

    def __call__(self, text: str) -> str:
        for rule in rules():
            text = self.apply(rule, text)
        return text

    def within(self, value: Any) -> Any:
        """The same for every string in a JSON value."""
        if isinstance(value, dict):
            return {key: self.within(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.within(item) for item in value]
        return self(value) if isinstance(value, str) else value

    def apply(self, rule: Rule, text: str) -> str:
        kind, pattern, applies, _ = rule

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
    lines, redactor = HintedLines(text), Redactor()
    changed: dict[Span, str] = {}
    for rule in rules():
        if spans := lines.with_any(rule.hints):
            suspects = "\n".join([changed.get(span) or text[span[0] : span[1]] for span in spans])
            if (clean := redactor.apply(rule, suspects)) != suspects:
                changed.update(zip(spans, clean.split("\n"), strict=True))
    pieces, position = [], 0
    for (start, end), line in sorted(changed.items()):
        pieces += [text[position:start], line]
        position = end
    return "".join([*pieces, text[position:]])
