"""Adds what only the caller's disk knows to a call, before it goes on to a backend."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from rlm_core import limits
from rlm_core.api import catalog
from rlm_core.api.arguments import Arguments, Located
from rlm_core.api.operations.memory_writes import Update
from rlm_core.client.backend import Backend
from rlm_core.errors import NotFound
from rlm_core.scanner.checkout import LocalCheckout, checkout_of
from rlm_core.text import Json

# Called with a stage's name, the work done and the total.
Progress = Callable[[str, int, int], None]


class Disk:
    """The folders that calls may read: all of them for a user's own process, a chosen few for a server."""

    def __init__(self, allowed: Sequence[Path] | None = None) -> None:
        self._allowed = None if allowed is None else [folder.resolve() for folder in allowed]

    def allows(self, path: Path) -> bool:
        return self._allowed is None or any(path.resolve().is_relative_to(folder) for folder in self._allowed)

    def folder(self, given: str | None) -> Path | None:
        """The folder that a call means, if it is there and may be read. None means the current one."""
        with suppress(OSError, ValueError, RuntimeError):
            path = Path(given).expanduser() if given else self._current_folder()
            if path and (self._allowed is None or path.is_absolute()) and self.allows(path) and path.is_dir():
                return path.absolute()
        return None

    def checkout(self, given: str | None) -> LocalCheckout | None:
        if folder := self.folder(given):
            checkout = checkout_of(folder)
            return (
                checkout if self.allows(checkout.root) else LocalCheckout(folder.resolve(), folder.resolve())
            )
        return None

    def _current_folder(self) -> Path | None:
        # Desktop clients start their servers in the root or the home folder, which is nobody's project.
        here = Path.cwd()
        return here if self._allowed is None and here not in (here.parent, Path.home()) else None


class CheckoutBackend:
    def __init__(self, backend: Backend, disk: Disk, progress: Progress | None = None) -> None:
        self._backend = backend
        self._disk = disk
        self._progress = progress

    def call(self, name: str, arguments: Json) -> Json:
        model = catalog.pick(name, catalog.operations()).arguments
        folder = None
        if issubclass(model, Located) or "checkout" in model.model_fields:
            args = model.parse(arguments)
            arguments, folder = arguments | self._from_disk(args), _given_folder(args)
        if name in ("rlm_index_codebase", "rlm_verify_index"):
            from rlm_core.scanner import index_run

            if name == "rlm_index_codebase":
                return index_run.index_codebase(self._backend, self._disk, arguments, self._progress)
            return index_run.verify_index(self._backend, self._disk, arguments, folder, self._progress)
        return self._backend.call(name, arguments)

    def upload(self, ticket: Json, body: BinaryIO, size_bytes: int) -> None:
        self._backend.upload(ticket, body, size_bytes)

    def close(self) -> None:
        self._backend.close()

    def _from_disk(self, args: Arguments) -> Json:
        given = _given_folder(args)
        # The current folder says which project is meant only when nothing else does. A question that names
        # none is about a text.
        locates = isinstance(args, Located) and bool(
            given or not (args.locator.aliases("") or getattr(args, "question", None))
        )
        takes_checkout = "checkout" in type(args).model_fields
        checkout = self._disk.checkout(given) if locates or takes_checkout else None
        named: list[str] = getattr(args, "named_files", [])
        if takes_checkout and not (given or locates):
            # The call itself will say what is missing.
            with suppress(NotFound):
                checkout, named = self._in_named_project(args, checkout, named)
        added: Json = {}
        if checkout and locates:
            added |= checkout.locator_arguments()
            added["remote_url"] = getattr(args, "remote_url", None) or checkout.remote_url
        if checkout and takes_checkout:
            added["checkout"] = checkout.describing(named, self._disk.folder(given))
        return added

    def _in_named_project(
        self, args: Arguments, here: LocalCheckout | None, named: list[str]
    ) -> tuple[LocalCheckout | None, list[str]]:
        """The checkout and files of a call that gives no folder. A client may have started us anywhere."""
        if isinstance(args, Update):
            # An edit confirms the files that the memory has, even if it doesn't name them again.
            memory = self._backend.call("get_memory_detail", {"id": args.id})["memory"]
            named = memory.get("files", [])[: limits.MEMORY_FILES] if args.files is None else named
            which = {"project_id": memory["project_id"]}
        else:
            which = args.model_dump(include={"project_name", "project_id", "remote_url"})
        if not named:
            return here, named
        project = self._backend.call("get_project", which)
        if here and here.is_among(project["remotes"], project["folders"]):
            return here, named
        folder = project["working_directory"]
        return self._disk.checkout(folder) if folder else None, named


def _given_folder(args: Arguments) -> str | None:
    folders = (getattr(args, name, None) for name in ("git_root", "workspace_path", "working_directory"))
    return next(filter(None, folders), None)
