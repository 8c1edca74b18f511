"""What monty lacks, or does differently without saying so. Rewritten cells call it, on monty."""

import re
from typing import Any

# The public methods of each built-in type, by its name. The host fills this in from CPython.
METHODS: dict[str, list[str]] = {}
MISSING = ["missing"]


class Search:
    """Makes `next`, `any` or `all` stop at the first item that decides it."""

    def __init__(self, function: str) -> None:
        self.function = function
        self.done = False

    def over(self, items: Any) -> "UntilDone":
        return UntilDone(self, items)

    def see(self, value: Any) -> Any:
        if self.function == "next":
            self.done = True
            return value
        truth = bool(value)
        self.done = truth == (self.function == "any")
        return truth


class UntilDone:
    def __init__(self, search: Search, items: Any) -> None:
        self.search = search
        self.items = iter(items)

    def __iter__(self) -> "UntilDone":
        return self

    def __next__(self) -> Any:
        if self.search.done:
            raise StopIteration
        return next(self.items)


def get_attribute(owner: Any, name: str, default: Any = MISSING) -> Any:
    """monty can call a built-in type's method, but not hand it out."""
    found = getattr(owner, name, MISSING)
    if found is not MISSING:
        return found
    kind = owner if isinstance(owner, type) else type(owner)
    if name not in METHODS.get(kind.__name__, ()):
        return getattr(owner, name) if default is MISSING else default
    method = eval(f"lambda self, *args, **options: self.{name}(*args, **options)")
    if name in ("union", "intersection", "difference"):
        method = with_any_number_of_sets(method)
    return method if kind is owner else lambda *args, **options: method(owner, *args, **options)


def has_attribute(owner: Any, name: str) -> bool:
    return get_attribute(owner, name, METHODS) is not METHODS


def with_any_number_of_sets(method: Any) -> Any:
    def combined(result: Any, *others: Any) -> Any:
        for other in others:
            result = method(result, other)
        return result if others else result.copy()

    return combined


TOKEN = re.compile(r"(?s)\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|.")
INLINE_FLAGS = re.compile(r"\(\?([aimsux]+)\)")
TEMPLATE_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "f": "\f", "v": "\v", "a": "\a", "b": "\b"}
VERBOSE = 64


class Pattern:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern = pattern
        self.flags = flags
        inline = "".join(INLINE_FLAGS.findall(pattern))
        tokens = TOKEN.findall("(?x)" + pattern if flags & VERBOSE else pattern)
        self.plain = self.for_last_newline = re.compile("".join(tokens), flags & ~VERBOSE)
        if "$" in tokens and not (flags & re.MULTILINE or "m" in inline):
            # In CPython, `$` also matches before a newline that ends the text.
            tokens = [r"(?:$|(?=\n\Z))" if token == "$" else token for token in tokens]
            self.for_last_newline = re.compile("".join(tokens), flags & ~VERBOSE)
        self.ascii = bool(flags & re.ASCII) or "a" in inline
        self.empty_anywhere = "^" not in tokens and self.plain.search("") is not None

    def __repr__(self) -> str:
        return f"re.compile({self.pattern!r})"

    def on(self, text: str) -> Any:
        if self.ascii and not text.isascii():
            raise NotImplementedError("monty ignores re.ASCII. Write the class out, as in [A-Za-z0-9_].")
        return (
            self.plain if self.plain is self.for_last_newline or text[-1:] != "\n" else self.for_last_newline
        )

    def all_over(self, text: str) -> Any:
        native = self.on(text)
        if self.empty_anywhere and any(match.group() for match in native.finditer(text)):
            raise NotImplementedError(
                "This pattern can match empty text, and monty skips some such matches. Use + in place of *."
            )
        return native

    def search(self, string: str) -> Any:
        return self.on(string).search(string)

    def match(self, string: str) -> Any:
        return self.on(string).match(string)

    def fullmatch(self, string: str) -> Any:
        return self.on(string).fullmatch(string)

    def findall(self, string: str) -> Any:
        return self.all_over(string).findall(string)

    def finditer(self, string: str) -> Any:
        return iter(self.all_over(string).finditer(string))

    def split(self, string: str, maxsplit: int = 0) -> Any:
        return self.all_over(string).split(string, maxsplit)

    def sub(self, repl: Any, string: str, count: int = 0) -> Any:
        native = self.on(string) if repl == "" or count == 1 else self.all_over(string)
        if isinstance(repl, str):
            return native.sub(template(repl) if "\\" in repl else repl, string, count)
        parts, end = [], 0
        for match in list(native.finditer(string))[: count or None]:
            parts += [string[end : match.start()], repl(match)]
            end = match.end()
        return "".join([*parts, string[end:]])


def template(repl: str) -> str:
    """monty leaves a replacement's escapes as they are, and reads `\\1x` as one name."""
    parts = re.split(r"\\([1-9][0-9]?|.)", repl)
    for at in range(1, len(parts), 2):
        escaped = parts[at]
        number = escaped.isdigit() and escaped != "0"
        parts[at] = f"\\g<{escaped}>" if number else TEMPLATE_ESCAPES.get(escaped, "\\" + escaped)
    return "".join(parts)


class Re:
    def __init__(self) -> None:
        self.compiled: dict[Any, Pattern] = {}
        self.Pattern = Pattern
        self.X = self.VERBOSE = VERBOSE
        self.U = self.UNICODE = 0
        same = "A ASCII I IGNORECASE M MULTILINE S DOTALL NOFLAG Match error PatternError escape"
        for name in same.split():
            setattr(self, name, getattr(re, name))

    def compile(self, pattern: Any, flags: int = 0) -> Any:
        if isinstance(pattern, Pattern):
            return pattern
        found = self.compiled.get((pattern, flags))
        if found is None:
            if len(self.compiled) >= 256:
                self.compiled.clear()
            found = self.compiled[pattern, flags] = Pattern(pattern, flags)
        return found

    def search(self, pattern: Any, string: str, flags: int = 0) -> Any:
        return self.compile(pattern, flags).search(string)

    def match(self, pattern: Any, string: str, flags: int = 0) -> Any:
        return self.compile(pattern, flags).match(string)

    def fullmatch(self, pattern: Any, string: str, flags: int = 0) -> Any:
        return self.compile(pattern, flags).fullmatch(string)

    def findall(self, pattern: Any, string: str, flags: int = 0) -> Any:
        return self.compile(pattern, flags).findall(string)

    def finditer(self, pattern: Any, string: str, flags: int = 0) -> Any:
        return self.compile(pattern, flags).finditer(string)

    def split(self, pattern: Any, string: str, maxsplit: int = 0, flags: int = 0) -> Any:
        return self.compile(pattern, flags).split(string, maxsplit)

    def sub(self, pattern: Any, repl: Any, string: str, count: int = 0, flags: int = 0) -> Any:
        return self.compile(pattern, flags).sub(repl, string, count)


class Heapq:
    def nlargest(self, n: int, iterable: Any, key: Any = None) -> Any:
        return sorted(iterable, key=key, reverse=True)[: max(n, 0)]

    def nsmallest(self, n: int, iterable: Any, key: Any = None) -> Any:
        return sorted(iterable, key=key)[: max(n, 0)]


class Operator:
    def itemgetter(self, *keys: Any) -> Any:
        return lambda row: row[keys[0]] if len(keys) == 1 else tuple(row[key] for key in keys)


MODULES = {"re": Re(), "heapq": Heapq(), "operator": Operator()}
