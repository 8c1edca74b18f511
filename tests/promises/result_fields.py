"""The fields that each tool's result type declares, for the record of names and to check real results by."""

from functools import cache
from typing import get_args, get_type_hints, is_typeddict


def _records(hint):
    """The TypedDicts in a type, through its unions and lists."""
    return [hint] if is_typeddict(hint) else [found for part in get_args(hint) for found in _records(part)]


@cache
def _fields(hint):
    fields = {}
    for record in _records(hint):
        for name, child in get_type_hints(record).items():
            fields[name] = fields[name] | child if name in fields else child
    return fields


def declared(hint):
    for name, child in _fields(hint).items():
        yield name
        yield from (f"{name}.{inner}" for inner in declared(child))


def undeclared(hint, value):
    if isinstance(value, list):
        yield from (name for item in value for name in undeclared(hint, item))
    elif isinstance(value, dict) and (fields := _fields(hint)):
        yield from value.keys() - fields.keys()
        for name in value.keys() & fields.keys():
            yield from (f"{name}.{inner}" for inner in undeclared(fields[name], value[name]))
