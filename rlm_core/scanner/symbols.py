"""The classes, functions and constants that a file defines.

Patterns, not parsers: they need no compiled grammar, and still work on code that is half written.
Each describes the start of a line, with NAME where the name stands. Repeats are bounded or possessive,
so no line can make one backtrack for long.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from rlm_core import limits
from rlm_core.filemap.entry import Symbol
from rlm_core.filemap.languages import language_of

_NAME = r"([^\W\d][\w$]{0,79}+|\$[\w$]{0,79}+)"
_AT_MARGIN = r"(?<=\n)"


def _any_of(words: str) -> str:
    return rf"(?:(?:{words.replace(' ', '|')})[ ]++){{0,6}}"


class _Grammar(NamedTuple):
    # Definitions whose members are named after them.
    types: list[str]
    others: list[str]
    # Blocks that name their members, and define nothing themselves.
    blocks: tuple[str, ...] = ()
    # Lines that end the definition before them, so that it doesn't own what is indented under them.
    sections: tuple[str, ...] = ()


_NOT_A_STATEMENT = (
    r"(?!(?:if|else|for|foreach|while|do|switch|case|catch|try|return|throw|new|delete|await|yield|goto"
    r"|using|lock|sizeof|typeof|function|super|with|synchronized[ ]*\(|assert)\b)"
)
_PARAMETERS = r"\((?:[^();]|\([^();]{0,200}+\)){0,600}+\)"
_IF_AT_MARGIN = rf"{_AT_MARGIN}(?:if|elif|else|try|except)\b(?=[^\n]{{0,200}}[:({{]\n)"
_EXPORT = _any_of("export default declare abstract async")
_MEMBER = _any_of("public private protected static readonly override abstract async get set")
_GENERICS = r"(?:<[^>\n]{1,80}+>)?"
_ARROW = (
    r"(?::[^=\n]{1,120}+)?=[ ]*+(?:async[ ]*+)?"
    rf"(?:function\b|{_GENERICS}(?:{_PARAMETERS}(?::[^=\n;]{{1,120}}+)?|\w++)[ ]*+=>)"
)
_SCRIPT = _Grammar(
    [rf"{_EXPORT}(?:class|interface|(?:const[ ])?enum)[ ]++NAME"],
    [
        rf"{_EXPORT}function(?:[ ]*+\*[ ]*+|[ ]++)NAME",
        rf"{_EXPORT}type[ ]++NAME(?=[ ]*+[=<])",
        r"export[ ]++(?:const|let|var)[ ]++NAME",
        rf"{_AT_MARGIN}const[ ]++([A-Z][A-Z\d_]{{2,79}}+)(?=[ :=])",
        rf"(?:(?:const|let|var)[ ]++|{_MEMBER}|(?:[\w$]++\.){{1,4}})NAME[ ]*+(?={_ARROW})",
        r"NAME:[ ]*+(?:async[ ]++)?function\b",
        rf"{_MEMBER}[*#]?{_NOT_A_STATEMENT}NAME"
        rf"(?={_GENERICS}[ ]?{_PARAMETERS}(?::[^{{;\n]{{1,120}}+)?[ ]*+\{{)",
        rf"{_any_of('public protected')}abstract[ ]++{_MEMBER}NAME(?={_GENERICS}\()",
        rf"{_EXPORT}namespace[ ]++(?:\w++\.){{0,6}}NAME(?=[ ]*+\{{)",
    ],
)
_MODIFIERS = _any_of(
    "public private protected internal static final abstract sealed partial readonly unsafe open data enum "
    "override suspend inline case fileprivate mutating"
)
_TYPE = r"[\w.]++(?:<[^(){};=\n]{0,200}>)?[\[\]?]*+"
_JAVA = _Grammar(
    [rf"{_MODIFIERS}(?:class|@?interface|enum|struct|record(?:[ ]struct|[ ]class)?)[ ]++NAME"],
    [
        rf"(?:@\w++[ ]++){{0,4}}{_NOT_A_STATEMENT}(?:(?:{_TYPE}|<[^(){{}};=\n]{{1,100}}>)[ ]++){{1,8}}"
        rf"NAME(?={_GENERICS}[ ]?\()",
        rf"(?:public|protected|internal)[ ]++(?:{_TYPE}[ ]++){{1,5}}"
        r"NAME(?=\s{0,40}+(?:\{\s{0,60}+get|=>))",
        rf"(?:\w++[ ]++)?(?:static[ ]final|const)[ ]++{_TYPE}[ ]++NAME(?=[ ]*+=)",
    ],
)
_C = _Grammar(
    [
        r"(?:typedef[ ]++|template[ ]?<[^\n]{0,120}?>[ ]*+)?(?:class|struct|union|enum(?:[ ]class)?)[ ]++"
        r"(?:[A-Z_]{3,40}+[ ]++(?=\w))?NAME(?=(?:[ ]final)?\s{0,40}+[{:])"
    ],
    [
        r"\#[ ]*+define[ ]++NAME(?=\(|[ \t]++\S)",
        rf"{_AT_MARGIN}\}}[ ]*+NAME;",
        rf"{_NOT_A_STATEMENT}(?:[\w:]++(?:<[^(){{}};=\n]{{0,200}}>)?[ \t*&]++){{0,8}}{_NOT_A_STATEMENT}"
        rf"((?:\w{{1,79}}+{_GENERICS}::){{0,3}}~?[^\W\d]\w{{0,79}}+)"
        rf"(?=[ ]?{_PARAMETERS}[\w ]{{0,40}}+\s{{0,40}}+(?:\{{|:[ ]\w|->))",
        rf"{_AT_MARGIN}(?!typedef)(?:\w++[ \t*]++){{1,8}}NAME(?=[ ]?{_PARAMETERS};)",
    ],
)
_PUB = r"(?:pub(?:\([\w: ]{1,40}+\))?[ ]++)?" + _any_of(r'default const async unsafe extern "C"')
_KOTLIN = _Grammar(
    [rf"{_MODIFIERS}(?:class|interface|object|trait|struct|enum|protocol|actor)[ ]++NAME"],
    [rf"{_MODIFIERS}(?:fun|func|def)[ ]++(?:<[^>\n]{{1,80}}+>[ ])?(?:\w++\.)?NAME"],
    (rf"{_MODIFIERS}extension[ ]++NAME",),
)
_GRAMMARS = {
    "Python": _Grammar(
        [r"(?:cdef[ ])?class[ ]++NAME(?=[ ]*+[(:\[])"],
        [r"(?:async[ ]++)?def[ ]++NAME(?=[ ]*+[(\[])", rf"{_AT_MARGIN}([A-Z][A-Z\d_]{{2,79}}+)(?=[ ]*+[:=])"],
        sections=(_IF_AT_MARGIN,),
    ),
    "Go": _Grammar(
        [],
        [
            r"func[ ]++(\((?:\w++[ ]++)?\*?\w{1,79}+(?:\[[\w, ]{1,40}+\])?\)[ ]*+\w{1,79}+)(?=\()",
            rf"{_AT_MARGIN}(?:func|type|var|const)[ ]++NAME",
            r"(?<=\n\t)NAME(?=[ ]++(?:struct|interface)[ ]?\{)",
            # In a group. A quote follows an import's alias, and keywords start the examples in comments.
            r"(?<=\n\t)(?!(?:_|package|import|func|var|if|for|return)\b)NAME(?=\n|,|[ ]++[^\"])",
        ],
        sections=(rf"{_AT_MARGIN}(?:type|const|var)[ ]\(",),
    ),
    "Rust": _Grammar(
        [rf"{_PUB}(?:struct|enum|union|trait)[ ]++NAME"],
        [
            rf"{_PUB}fn[ ]++NAME",
            rf"{_AT_MARGIN}{_PUB}(?:type|const|static(?:[ ]mut)?)[ ]++NAME",
            r"macro_rules![ ]*+NAME",
        ],
        (
            r"(?:unsafe[ ])?impl(?:<[^\n]{0,120}?>)?[ ]++"
            r"(?:[^\n]{1,120}?[ ]for[ ]++)?[&\w:]{0,60}?\bNAME(?!::)",
            r"mod[ ]++(tests?)[ ]*+\{",
        ),
        sections=(rf"{_PUB}mod[ ]++\w++[ ]*+\{{",),
    ),
    "Ruby": _Grammar(
        [r"(?:class|module)[ ]++(?:\w++::){0,6}NAME"],
        [r"(?:private[ ])?def[ ]++(?:self\.)?(\w{1,79}+[?!=]?)", r"([A-Z][A-Z\d_]{2,79}+)(?=[ ]*+=[ ])"],
        sections=(r"class[ ]*+<<",),
    ),
    "PHP": _Grammar(
        [rf"{_MODIFIERS}(?:class|interface|trait|enum)[ ]++NAME"],
        [rf"{_MODIFIERS}function[ ]++&?NAME", rf"{_MODIFIERS}const[ ]++NAME"],
        sections=(_IF_AT_MARGIN,),
    ),
    "Shell": _Grammar([], [r"function[ ]++NAME", r"NAME[ ]?\(\)"]),
    "Lua": _Grammar([], [r"(?:local[ ])?function[ ]++(?:\w++[.:])?NAME"]),
    "Elixir": _Grammar([r"defmodule[ ]++(?:\w++\.){0,6}NAME"], [r"def(?:p|macro)?[ ]++NAME"]),
    "Protobuf": _Grammar([r"(?:message|service|enum)[ ]++NAME"], [r"rpc[ ]++NAME"]),
    "SQL": _Grammar(
        [],
        [
            r"(?i:create(?:[ ]or[ ]replace)?[ ](?:table|view|function)(?:[ ]if[ ]not[ ]exists)?)"
            r'[ ]++(?:\w++\.)?["`]?NAME'
        ],
    ),
    **dict.fromkeys(("JavaScript", "TypeScript", "Vue", "Svelte"), _SCRIPT),
    **dict.fromkeys(("Java", "C#", "Dart"), _JAVA),
    **dict.fromkeys(("C", "C++", "Objective-C"), _C),
    **dict.fromkeys(("Kotlin", "Scala", "Swift"), _KOTLIN),
}
# Script files often wrap all they define in one function. Elsewhere, what a function holds is private.
_NESTS_IN_FUNCTIONS = _SCRIPT


class _Open(NamedTuple):
    indent: int
    name: str
    has_members: bool


@cache
def _pattern(language: str) -> re.Pattern[str]:
    """Group 1 is the indent. Then comes one group for each alternative: blocks, types, others.

    Sections have none.
    """
    grammar = _GRAMMARS[language]
    choices = "|".join([*grammar.blocks, *grammar.types, *grammar.others, *grammar.sections])
    return re.compile(rf"\n([ \t]*+)(?:{choices.replace('NAME', _NAME)})")


def find_symbols(path: str, text: str) -> list[Symbol]:
    """In order of line. A name that is defined twice is listed once."""
    language = language_of(path)
    if language not in _GRAMMARS:
        return []
    lines: dict[str, int] = {}
    for name, line in _definitions(language, "\n" + text):
        lines.setdefault(name, line)
        if len(lines) == limits.FILE_SYMBOLS:
            break
    return list(map(Symbol._make, lines.items()))


def _definitions(language: str, text: str) -> Iterator[tuple[str, int]]:
    grammar = _GRAMMARS[language]
    around: list[_Open] = []
    line = counted = 0
    for found in _pattern(language).finditer(text):
        line += text.count("\n", counted, found.start() + 1)
        counted = found.start() + 1
        indent, choice = len(found[1]), (found.lastindex or 0) - 2
        while around and around[-1].indent >= indent:
            around.pop()
        if choice < 0:
            continue
        name = _plain(found[choice + 2])
        owner = around[-1] if around else None
        if owner and not owner.has_members and grammar is not _NESTS_IN_FUNCTIONS:
            continue
        is_type = choice < len(grammar.blocks) + len(grammar.types)
        around.append(_Open(indent, name, is_type))
        if choice >= len(grammar.blocks):
            yield f"{owner.name}.{name}" if owner and owner.has_members and not is_type else name, line


def _plain(name: str) -> str:
    """Go's `(c *Context) Next` and C++'s `web::Context::Next` are both `Context.Next`."""
    if name[0] == "(":
        return ".".join(re.findall(r"\w+", re.sub(r"\[.*\]", "", name))[-2:])
    return ".".join(re.sub("<[^>]*>", "", name).split("::")[-2:]) if "::" in name else name
