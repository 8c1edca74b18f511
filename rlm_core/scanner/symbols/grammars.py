"""Which tree-sitter grammar reads each language, and with which tag queries."""

import re
from collections.abc import Callable
from typing import NamedTuple

from rlm_core.filemap.languages import extension_of, language_of

# In place of a file in tags/: the query that comes with the grammar. Most of those leave out constants,
# constructors or a method's owner.
OWN_TAGS = "own"


class Grammar(NamedTuple):
    # The package is tree_sitter_<name>.
    name: str
    # Where two patterns match one definition, the first wins.
    tags: tuple[str, ...]
    entry: str = "language"
    # Rewrites what the grammar can't read. Lines keep their numbers.
    prepare: Callable[[str], str] = str
    # Scripts often define all they have inside one function. Elsewhere, what a function holds is private.
    nests: bool = False


def _scripts_only(page: str) -> str:
    pieces = re.split(r"(?m)^[ \t]*+<script\b(?:[^>\"]|\"[^\"]*+\"){0,300}+>|</script>", page)
    return "".join(piece if number % 2 else "\n" * piece.count("\n") for number, piece in enumerate(pieces))


def _without_export_macros(source: str) -> str:
    """As in `class API_EXPORT Cart {`."""
    return re.sub(
        r"\b(class|struct) [A-Z][A-Z\d_]{2,40}+ (?=(?!final\b)\w++(?: final)?\s{0,40}+[:{])", r"\1 ", source
    )


def _cython_as_python(source: str) -> str:
    source = re.sub(r"\bcdef class\b", "class", source)
    return re.sub(r"\bcp?def (?:[\w.*\[\], ]{1,80}[ *])?(?=\w++\([^;]{0,600}?:\n)", "def ", source)


def _with_closed_members(source: str) -> str:
    """The Kotlin grammar wants a line end or a semicolon after a class's last member."""
    return re.sub(r"(?<=[^\s{;]) \}", "; }", source)


_PYTHON = Grammar("python", ("python",))
_TYPESCRIPT = Grammar("typescript", ("typescript", "ecmascript"), "language_typescript", nests=True)
_TSX = _TYPESCRIPT._replace(entry="language_tsx")
_OBJECTIVE_C = Grammar("objc", ("objc", "c"))
_BY_EXTENSION = {"tsx": _TSX, **dict.fromkeys(("pyx", "pxd"), _PYTHON._replace(prepare=_cython_as_python))}
_BY_LANGUAGE = {
    "Python": _PYTHON,
    "Notebook": _PYTHON,
    "JavaScript": Grammar("javascript", ("javascript", "ecmascript"), nests=True),
    "TypeScript": _TYPESCRIPT,
    "Vue": _TYPESCRIPT._replace(prepare=_scripts_only),
    "Svelte": _TYPESCRIPT._replace(prepare=_scripts_only),
    "Go": Grammar("go", ("go",)),
    "Rust": Grammar("rust", ("rust",)),
    "Java": Grammar("java", ("java",)),
    "Kotlin": Grammar("kotlin", ("kotlin",), prepare=_with_closed_members),
    "Scala": Grammar("scala", ("scala",)),
    "Swift": Grammar("swift", ("swift",)),
    "Dart": Grammar("dart", ("dart",)),
    "C": Grammar("c", ("c",)),
    "C++": Grammar("cpp", ("cpp", "c"), prepare=_without_export_macros),
    "Objective-C": _OBJECTIVE_C,
    "C#": Grammar("c_sharp", ("c_sharp",)),
    "Ruby": Grammar("ruby", ("ruby",)),
    "PHP": Grammar("php", ("php",), "language_php"),
    "Shell": Grammar("bash", ("bash",)),
    "Lua": Grammar("lua", ("lua", OWN_TAGS)),
    "Elixir": Grammar("elixir", (OWN_TAGS,)),
    "Terraform": Grammar("hcl", ("hcl",)),
}


def grammar_for(path: str, text: str) -> Grammar | None:
    extension = extension_of(path)
    if extension == "h" and re.search(r"^@(?:interface|protocol)\b", text, re.MULTILINE):
        return _OBJECTIVE_C
    return _BY_EXTENSION.get(extension) or _BY_LANGUAGE.get(language_of(path) or "")
