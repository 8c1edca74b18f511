"""Joins the UI's source files as they are served.

A browser asks for a page's modules all at once. On Lambda each would start an instance of its own, and a new
account may run only ten. So modules keep to what can be joined without a parser: `import { names } from`,
`export` before a declaration, and no cycles.
"""

import posixpath
import re
from collections.abc import Callable
from graphlib import TopologicalSorter

Read = Callable[[str], str]

_IMPORT = re.compile(r'^import (\{[\w\s,]+\}) from "(\.[\w./-]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:async function|function|class|const) (\w+))", re.MULTILINE)
_STYLE_IMPORT = re.compile(r'^@import "([\w./-]+)";$', re.MULTILINE)


def join_modules(entry: str, read: Read) -> str:
    sources: dict[str, str] = {}
    imports: dict[str, list[str]] = {}
    waiting = [entry]
    while waiting:
        if (path := waiting.pop()) not in sources:
            sources[path] = read(path)
            imports[path] = [_beside(path, other) for _, other in _IMPORT.findall(sources[path])]
            waiting += imports[path]
    scopes = (_scoped(path, sources[path]) for path in TopologicalSorter(imports).static_order())
    return "\n".join(["const modules = {};", *scopes])


def join_styles(entry: str, read: Read) -> str:
    return _STYLE_IMPORT.sub(lambda found: read(_beside(entry, found[1])), read(entry))


def _scoped(path: str, source: str) -> str:
    exported = ", ".join(name for _, name in _EXPORT.findall(source))
    body = _IMPORT.sub(lambda found: f'const {found[1]} = modules["{_beside(path, found[2])}"];', source)
    body = _EXPORT.sub(r"\1", body)
    return f'modules["{path}"] = (() => {{\n{body}return {{ {exported} }};\n}})();\n'


def _beside(path: str, relative: str) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(path), relative))
