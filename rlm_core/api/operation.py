"""What an operation is. Every front reaches the rules through these, so access is checked in one place."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, get_type_hints

from rlm_core.access.caller import Caller, Role
from rlm_core.api.arguments import Arguments
from rlm_core.api.stray_markup import stray_markup
from rlm_core.app import App
from rlm_core.errors import InvalidInput
from rlm_core.settings import Toolset
from rlm_core.text import Json, shorten, storable

Handler = Callable[[App, Caller, Any], Mapping[str, Any]]


@dataclass(frozen=True)
class Operation:
    name: str
    description: str
    arguments: type[Arguments]
    handler: Handler
    role: Role
    # A TypedDict, for a tool. Its fields are promised like its arguments.
    result: Any
    # Those with a toolset are MCP tools. The others serve the CLI and the web UI.
    toolset: Toolset | None = None
    # It changes nothing that anyone else can see. Default: true for a reader's operations.
    read_only: bool = False
    destructive: bool = False
    # Sending it twice has the effect of sending it once, so a client may retry after a lost reply.
    idempotent: bool = True
    # An argument with which it starts a paid job, and so is not idempotent after all.
    job_argument: str | None = None
    # Fields that an MCP error result has beside the message.
    error_fields: Json = field(default_factory=dict)
    # The scan that replaces the handler when the caller has the checkout. See client/checkout_backend.py.
    scan: Literal["index", "verify"] | None = None

    def __call__(self, app: App, caller: Caller, arguments: Json) -> Json:
        caller.require(self.role)
        args, ignored = self.parse(arguments)
        result = dict(self.handler(app, caller, args))
        if self.toolset and not self.read_only and (stray := self._stray_markup(arguments)):
            result = self.with_warning(result, f"{stray} It was taken as it came, so correct it.")
        return result | {"ignored_arguments": ignored} if ignored else result

    def parse(self, arguments: Json) -> tuple[Arguments, list[str]]:
        """The arguments, and the unknown names that a read goes on without. A write refuses those."""
        ignored = self.arguments.unrelated_names(arguments) if self.role == "reader" else []
        kept = {name: value for name, value in arguments.items() if name not in ignored}
        try:
            return self.arguments.parse(kept), [shorten(storable(name), 60) for name in ignored[:10]]
        except InvalidInput as error:
            if stray := self._stray_markup(kept):
                raise InvalidInput(f"{error.problem} {stray}", "Send it again.") from None
            raise

    def with_warning(self, result: Json, warning: str | None) -> Json:
        """Adds to the `warning` of a write's result. A read's is left alone."""
        if self.read_only or not warning:
            return result
        return result | {"warning": f"{result.get('warning', '')} {warning}".strip()}

    def _stray_markup(self, arguments: Json) -> str | None:
        return stray_markup(arguments, self.arguments.model_fields)


def operation(role: Role, toolset: Toolset | None = None, **traits: Any) -> Callable[[Handler], Operation]:
    """Declare `def name(app, caller, args: SomeArguments) -> SomeResult`. A model reads its docstring."""

    def declare(handler: Handler) -> Operation:
        description = " ".join((inspect.getdoc(handler) or "").split())
        hints = get_type_hints(handler)
        declared: Json = {"read_only": role == "reader"} | traits
        return Operation(
            handler.__name__, description, hints["args"], handler, role, hints["return"], toolset, **declared
        )

    return declare
