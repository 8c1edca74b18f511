"""A description and keywords for a file, in its authors' own words."""

import re
from collections import Counter
from functools import lru_cache
from itertools import chain

from rlm_core.filemap.entry import Symbol
from rlm_core.filemap.languages import extension_of, language_of, stem_of
from rlm_core.search.words import is_stop_word
from rlm_core.text import shorten

_DESCRIPTION_CHARS = 200
_SENTENCE_CHARS = 140
_KEYWORDS = 8
_HEAD_CHARS = 5000

_COMMENT = re.compile(
    r"""\s*+(?: [ru]?(?P<quotes>\"\"\"|''')(?P<docstring>.*?)(?:(?P=quotes)|\Z) | /\*++!?(?P<block>.*?)\*/
    | <!--(?P<markup>.*?)--> | (?P<lines>(?:[ \t]*+(?://|\#(?![a-z\[])|--[ ])[^\n]*+\n)++)
    | (?:<\?php|["']use[ ]\w++["'];?|\#pragma[ ]once|package[ ][\w.]++;?)[ \t]*+\n )""",
    re.VERBOSE | re.DOTALL,
)
_COMMENT_MARK = re.compile(
    r"^[ \t]*+(?://[/!]?|\#++|/?\*++/?|--[ ])|\*/$|</?summary>|@(?:file\w*|brief)\b", re.M
)
_LEGAL = re.compile(r"copyright|licen[cs]e|\(c\)|spdx|all rights reserved", re.IGNORECASE)
_NOT_PROSE = re.compile(
    r"\W*$|!|-\*-|[:@<|]|\.\. |\[!|>>>|(?:go:|\+build|eslint|global \w+,|pylint|flake8|noqa|mypy|ruff"
    r"|type:|todo|fixme|vim:|frozen_string|(?:en)?coding[:=]|author)",
    re.IGNORECASE,
)
_TITLE = re.compile(r"^(?:\#{1,3}[ ]++|title:[ ]*+)(.++)|^(\w.*+)\n[=~*#-]{3,}+$", re.MULTILINE)
_HTML_TITLE = re.compile(r"<(?:title|h1)[^>]{0,200}+>([^<{]{3,200}+)<")
_KEY = re.compile(
    r'^(?:\[++|[ ]{0,4}"(?=[^"\n]++":)|(?=[\w.-]++[ ]?[:=]))([A-Za-z][\w.-]{1,40}+)', re.MULTILINE
)
_PART = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{3,}(?![a-z])")
_EVERYWHERE = frozenset(
    """self this def class return import from none true false null nil not else elif for while try except
    catch raise throw new var let const func function public private protected static void int str string
    bool type pub use mut impl struct enum package export default async await end get set add init args
    kwargs value name len err error test tests assert equal all any has other one only also each more must
    may src lib index main include define endif msgid msgstr div span http https www com org some when
    used""".split()  # noqa: SIM905
)


def describe(path: str, text: str, symbols: list[Symbol], component_type: str) -> str:
    head = text[:_HEAD_CHARS]
    if language_of(path):
        main = _main_symbols(path, symbols)
        about = _opening_comment(head) or _borrowed(main, path, text)
        said = [about, _listing("Defines", [symbol.name for symbol in main])]
    elif component_type in ("config", "ci", "build"):
        said = [_opening_comment(head), _listing("Sets", list(dict.fromkeys(_KEY.findall(head))))]
    elif extension_of(path) in ("md", "mdx", "rst", "txt", "adoc", ""):
        said = _title_and_lead(head)
    else:
        title = _HTML_TITLE.search(head)
        said = [
            _sentence(title[1])
            if title
            else ""
            if component_type == "translation"
            else _opening_comment(head)
        ]
    return shorten(" ".join(filter(None, said)), _DESCRIPTION_CHARS) or _by_name(path, text, component_type)


def _by_name(path: str, text: str, component_type: str) -> str:
    folder, _, name = path.rpartition("/")
    kind = language_of(path) or component_type.capitalize()
    what = f"{kind} file {name}" if text.strip() else f"Empty {name}"
    return shorten(f"{what} in {folder}." if folder else f"{what}.", _DESCRIPTION_CHARS)


def _main_symbols(path: str, symbols: list[Symbol]) -> list[Symbol]:
    """Public ones first: the one named like the file, then the largest."""
    tops = [symbol for symbol in symbols if "." not in symbol.name] or symbols
    stem = re.sub(r"[_-]", "", stem_of(path).lower())
    return sorted(
        tops, key=lambda s: (s.name[0] == "_", s.name.replace("_", "").lower() != stem, s.start - s.end)
    )


def _listing(verb: str, names: list[str]) -> str:
    more = f" and {len(names) - 4} more" if len(names) > 4 else ""
    return f"{verb} {', '.join(names[:4])}{more}." if names else ""


def _opening_comment(head: str) -> str:
    """The first comment that is neither a licence nor meant for a tool, if no code comes before it."""
    position = 0
    while found := _COMMENT.match(head, position):
        position = found.end()
        body = found["docstring"] or found["block"] or found["markup"] or found["lines"] or ""
        # A docstring often starts with what the module does, and ends with its licence.
        if (found["docstring"] or not _LEGAL.search(body)) and (lead := _lead(_COMMENT_MARK.sub("", body))):
            return lead
    return ""


def _borrowed(main: list[Symbol], path: str, text: str) -> str:
    """The comment on the main symbol, which speaks for the file only if that is all there is."""
    comment = _comment_on(main[0], path, text) if main else ""
    is_clear = len(main) < 2 or not comment or main[0].name in comment
    return comment if is_clear else f"{main[0].name}: {comment}"


def _comment_on(symbol: Symbol, path: str, text: str) -> str:
    lines = text.split("\n", symbol.line + 12)[: symbol.line + 12]
    if language_of(path) == "Python":
        below = "\n".join(lines[symbol.line - 1 :])
        start = re.match(r"\s*+(?:async )?(?:def|class) .*?:\n", below, re.DOTALL)
        found = _COMMENT.match(below, start.end()) if start else None
        return _lead(found["docstring"] or "") if found else ""
    above: list[str] = []
    for line in map(str.strip, reversed(lines[: symbol.line - 1])):
        if line.startswith(("//", "/*", "*", "# ")) or line == "#":
            above.append(line)
        elif above or not line.startswith(("@", "#[", "[")):
            break
    body = "\n".join(reversed(above))
    return "" if _LEGAL.search(body) else _lead(_COMMENT_MARK.sub("", body))


def _title_and_lead(head: str) -> list[str]:
    if not (title := _TITLE.search(head)):
        return [_lead(head)]
    return [_sentence(title[1] or title[2]), _lead(head[title.end() :])]


def _lead(body: str) -> str:
    """The first sentence of the first paragraph that reads as prose."""
    for paragraph in re.split(r"\n\s*\n", body, maxsplit=8)[:8]:
        lines = [line for line in map(str.strip, paragraph.split("\n")) if not _NOT_PROSE.match(line)]
        prose = " ".join(lines)
        if (" " in prose or not prose.isascii()) and not _LEGAL.search(prose[:60]) and prose[0] not in "#`":
            return _sentence(prose)
    return ""


def _sentence(prose: str) -> str:
    plain = re.sub(r"\[([^\]]{1,80})\]\([^)]{1,300}\)", r"\1", prose[:600]).replace("``", "`")
    plain = re.sub(r'\{@\w+ ([^}]{1,80})\}|<see c?\w+="([^"]{1,80})" ?/>', r"\1\2", plain)
    first = shorten(re.split(r"(?<=[\w)`]{2}[.!?])\s+(?=[A-Z])", plain, maxsplit=1)[0], _SENTENCE_CHARS)
    return first if not first or first[-1] in ".!?…。" else first.rstrip(":,") + "."


@lru_cache(maxsize=2**16)
def _telling_parts(word: str) -> tuple[str, ...]:
    parts = (part.lower() for part in _PART.findall(word)) if word.isascii() and len(word) < 60 else ()
    return tuple(part for part in parts if part not in _EVERYWHERE and not is_stop_word(part))


def keywords(path: str, symbols: list[Symbol], words: Counter[str]) -> list[str]:
    """From the file's name, then its symbols or, where it has few, its commonest words."""
    names = [symbol.name.rpartition(".")[2] for symbol in symbols[:100]]
    if len(names) < _KEYWORDS:
        names += sorted(words, key=words.__getitem__, reverse=True)[:30]
    common = Counter(chain.from_iterable(map(_telling_parts, names))).most_common()[:_KEYWORDS]
    return list(dict.fromkeys([*_telling_parts(stem_of(path)), *(part for part, _ in common)]))[:_KEYWORDS]
