"""The names that a cell is given. monty runs this file too, so it keeps to the Python that monty has."""

import json
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from collections.abc import Callable

# At four bytes a character, this stays under the 256 MiB that monty allows in a message.
MESSAGE_CHARS = 50_000_000
# A larger batch goes to the host in waves, so that the host never holds a whole context.
WAVE_CHARS = 25_000_000
WAVE_CALLS = 2048
SCHEMA_CHARS = 10_000
JSON_TYPES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}

SCHEMA_KEYWORDS = {"type", "enum", "const", "properties", "anyOf", "oneOf", "allOf", "$ref"}

BATCH_USAGE = "rlm_batch takes a list of (question, text) pairs."


class Scope:
    def __init__(self, call_host: "Callable[[str, list[str]], list[str]]") -> None:
        self.call_host = call_host
        self.prompt = ""
        self.declared: list[Any] = []
        self.unset = self.declare

    def names(self) -> tuple[Any, ...]:
        """PROMPT, rlm, rlm_batch, rlm_map, cite and FINAL, for a new cell."""
        self.declared = []
        return self.prompt, self.rlm, self.rlm_batch, self.rlm_map, self.cite, self.unset

    def rlm(
        self, question: Any, text: Any = None, *, context: Any = None, schema: Any = None, flat: bool = False
    ) -> Any:
        call = checked_call(question, context if text is None else text)
        reply = self.ask([call], "flat" if flat else "auto", schema)[0]
        if isinstance(reply, RuntimeError):
            raise reply
        return reply

    def rlm_batch(
        self, calls: Any, texts: Any = None, *, schema: Any = None, flat: bool = False
    ) -> list[Any]:
        replies: list[Any] = []
        for wave in waves([as_call(item) for item in batch_items(calls, texts)]):
            replies.extend(self.ask(wave, "flat" if flat else "auto", schema))
        return noting_failures(replies, "calls")

    def rlm_map(self, question: Any, items: Any, schema: Any = str) -> list[Any]:
        if not isinstance(question, str) or isinstance(items, (str, bytes, dict)):
            raise TypeError("rlm_map takes a question, a list of items, and the schema of one answer.")
        listed = json.dumps([as_text(item) for item in items], ensure_ascii=False)
        reply = self.ask([checked_call(question, listed)], "items", str if schema is None else schema)[0]
        if isinstance(reply, RuntimeError):
            raise reply
        results: list[Any] = reply["answers"]
        for place, error in reply["errors"]:
            results[place] = failure(error)
        return noting_failures(results, "items")

    def ask(self, calls: list[tuple[str, str]], mode: str, schema: Any) -> list[Any]:
        written = "" if schema is None else json.dumps(as_schema(schema))
        if len(written) > SCHEMA_CHARS:
            raise ValueError(
                f"The schema has {len(written):,} characters, and the limit is {SCHEMA_CHARS:,}."
            )
        fields = self.call_host("ask", [mode, written] + [part for call in calls for part in call])
        replies: list[Any] = []
        for at in range(0, len(fields), 2):
            if fields[at] == "refused":
                raise failure(fields[at + 1])
            if fields[at] == "answer":
                replies.append(json.loads(fields[at + 1]) if written else fields[at + 1])
            else:
                replies.append(failure(fields[at + 1]))
        return replies

    def cite(self, start: Any, end: Any = None) -> None:
        if end is None and isinstance(start, str):
            start, end = self.place_of(start.strip())
        elif end is None and isinstance(start, (tuple, list)) and len(start) == 2:
            start, end = start
        if not all(isinstance(offset, int) and abs(offset) < 10**15 for offset in (start, end)):
            raise TypeError("cite takes a quote from PROMPT, or two whole numbers: offsets into it.")
        self.call_host("cite", [str(int(start)), str(int(end))])

    def place_of(self, quote: str) -> tuple[int, int]:
        """A quote that isn't there is no reason to fail the cell. The host drops it, and says so."""
        start = self.prompt.find(quote) if quote else -1
        if start < 0:
            print(f"[Not cited, because PROMPT doesn't have these exact words: {quote[:80]!r}]")
        return start, start + len(quote)

    def declare(self, value: Any) -> None:
        self.declared = [value]

    def show(self, value: Any) -> None:
        if value is not None:
            print(repr(value))

    def finish(self, final: Any) -> None:
        """Send the answer, if this cell gave one. `final` is what the name FINAL now holds."""
        if self.declared and (final is self.unset or final is None):
            final = self.declared[0]
        if final is self.unset:
            return
        if final is None or isinstance(final, BaseException):
            print(f"[FINAL is {final!r}, which is not an answer.]")
            return
        text = as_text(final)
        if len(text) > MESSAGE_CHARS:
            raise ValueError(f"FINAL has {len(text):,} characters, and the limit is {MESSAGE_CHARS:,}.")
        self.call_host("final", [text])


def failure(error: str) -> RuntimeError:
    return RuntimeError(f"rlm call failed: {error}")


def noting_failures(replies: list[Any], what: str) -> list[Any]:
    failed = [place for place, reply in enumerate(replies) if isinstance(reply, RuntimeError)]
    if failed:
        print(
            f"[{len(failed)} of {len(replies)} {what} failed, and hold a RuntimeError instead of an answer. "
            f"At index {failed[0]}: {replies[failed[0]]}]"
        )
    return replies


def as_schema(schema: Any) -> Any:
    """A JSON Schema, from one, a type, a list of labels, `[schema]` for a list, or a dict of fields."""
    if isinstance(schema, type) and schema in JSON_TYPES:
        return {"type": JSON_TYPES[schema]}
    if isinstance(schema, (list, tuple)) and len(schema) == 1 and isinstance(schema[0], (type, dict, list)):
        return {"type": "array", "items": as_schema(schema[0])}
    if isinstance(schema, (list, tuple, set)):
        return {"enum": sorted(schema, key=str) if isinstance(schema, set) else list(schema)}
    if not isinstance(schema, dict):
        raise TypeError("A schema is a JSON Schema dict, a type such as bool, or a list of labels.")
    if any(isinstance(field, type) for field in schema.values()) or not SCHEMA_KEYWORDS & set(schema):
        fields = {name: as_schema(field) for name, field in schema.items()}
        return {"type": "object", "properties": fields, "required": list(fields)}
    return schema


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    try:
        return json.dumps(value, ensure_ascii=False)
    except (TypeError, ValueError):
        return repr(value)


def batch_items(calls: Any, texts: Any) -> list[Any]:
    if texts is None and not isinstance(calls, (str, dict)):
        return list(calls)
    if texts is None or isinstance(calls, dict):
        raise TypeError(BATCH_USAGE)
    if isinstance(calls, str):
        return [(calls, text) for text in ([texts] if isinstance(texts, str) else texts)]
    if isinstance(texts, str):
        return [(question, texts) for question in calls]
    return list(zip(calls, texts, strict=True))


def as_call(item: Any) -> tuple[str, str]:
    if isinstance(item, str):
        return checked_call(item, None)
    if isinstance(item, dict) and "question" in item and len(item) == 1 + ("text" in item):
        return checked_call(item["question"], item.get("text"))
    if isinstance(item, (tuple, list)) and len(item) in (1, 2):
        return checked_call(item[0], item[1] if len(item) == 2 else None)
    raise TypeError(BATCH_USAGE)


def checked_call(question: Any, text: Any) -> tuple[str, str]:
    if isinstance(text, bytes):
        text = text.decode("utf-8", "replace")
    elif isinstance(text, (list, tuple)) and all(isinstance(part, str) for part in text):
        text = "\n".join(text)
    call = (as_text(question), "" if text is None else as_text(text))
    chars = len(call[0]) + len(call[1])
    if chars > MESSAGE_CHARS:
        raise ValueError(f"This call has {chars:,} characters, and the limit is {MESSAGE_CHARS:,}. Split it.")
    return call


def waves(calls: list[tuple[str, str]]) -> list[list[tuple[str, str]]]:
    found: list[list[tuple[str, str]]] = []
    chars = 0
    for call in calls:
        size = len(call[0]) + len(call[1])
        if not found or len(found[-1]) == WAVE_CALLS or chars + size > WAVE_CHARS:
            found.append([])
            chars = 0
        found[-1].append(call)
        chars += size
    return found
