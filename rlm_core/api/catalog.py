"""Finds every operation, so that a new one needs no registering."""

import difflib
import importlib
import pkgutil
from collections.abc import Collection
from functools import cache

from rlm_core.api.operation import Operation
from rlm_core.errors import NotFound
from rlm_core.settings import TOOLSETS
from rlm_core.text import shorten


@cache
def operations() -> dict[str, Operation]:
    package = importlib.import_module("rlm_core.api.operations")
    names = (module.name for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."))
    members = (member for name in names for member in vars(importlib.import_module(name)).values())
    return {member.name: member for member in members if isinstance(member, Operation)}


def tools(toolsets: Collection[str] = TOOLSETS) -> dict[str, Operation]:
    return {name: tool for name, tool in operations().items() if tool.toolset in toolsets}


def pick(name: str, among: dict[str, Operation]) -> Operation:
    if name in among:
        return among[name]
    nearest = difflib.get_close_matches(name[:100], among, n=1)
    advice = f"Did you mean {nearest[0]!r}?" if nearest else "List the tools to see their names."
    raise NotFound(f"Unknown tool {shorten(name, 60)!r}.", advice)
