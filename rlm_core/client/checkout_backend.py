"""Adds what only the caller's disk knows to a call, before it goes on to a backend."""

from contextlib import suppress
from typing import BinaryIO

from rlm_core import limits
from rlm_core.api import catalog
from rlm_core.api.arguments import Arguments
from rlm_core.client.backend import Backend
from rlm_core.errors import NotFound
from rlm_core.scanner.checkout import LocalCheckout
from rlm_core.scanner.disk import Call, Disk, Progress
from rlm_core.scanner.submodules import owning_checkout
from rlm_core.text import Json

_NAMES_A_PROJECT = {"project_name", "project_id", "remote_url"}


class CheckoutBackend:
    def __init__(self, backend: Backend, disk: Disk, progress: Progress | None = None) -> None:
        self._backend = backend
        self._disk = disk
        self._progress = progress
        # Folders outside git that have turned out to be in a project, and its root.
        self._roots: dict[LocalCheckout, LocalCheckout] = {}

    def call(self, name: str, arguments: Json) -> Json:
        operation = catalog.pick(name, catalog.operations())
        if operation.arguments.needs is Arguments.needs and not operation.scan:
            return self._backend.call(name, arguments)
        args, _ = operation.parse(arguments)
        arguments = arguments | self._from_disk(args)
        if operation.scan:
            from rlm_core.scanner.index_run import SCANS

            return SCANS[operation.scan](self._backend.call, self._disk, args, arguments, self._progress)
        return self._backend.call(name, arguments)

    def upload(self, ticket: Json, body: BinaryIO, size_bytes: int) -> None:
        self._backend.upload(ticket, body, size_bytes)

    def close(self) -> None:
        self._backend.close()

    def _from_disk(self, args: Arguments) -> Json:
        given, locates, files, memory_id, detail = args.needs
        stored = None
        checkout = self._disk.checkout(given) if locates or files is not None else None
        if checkout:
            named = args.model_dump(include=_NAMES_A_PROJECT)
            checkout = owning_checkout(self._backend.call, self._disk, checkout, named)
            if locates and not any(named.values()):
                checkout.require_trust()
                checkout = checkout if checkout.is_git else self._plain_root(checkout)
        if files is not None and not (given or locates):
            # The call itself will say what is missing.
            with suppress(NotFound):
                stored = self._backend.call("get_anchored_note", {"id": memory_id}) if memory_id else None
                checkout = self._in_named_project(args, stored, checkout)
        added: Json = {}
        if checkout and locates:
            added |= checkout.locator_arguments()
            added["remote_url"] = getattr(args, "remote_url", None) or added["remote_url"]
            folder = self._disk.folder(given, or_parent=True) if detail == "subfolder" else None
            if folder and folder.resolve().is_relative_to(checkout.root):
                added["workspace_path"] = str(checkout.git_root / folder.resolve().relative_to(checkout.root))
        if checkout and files is not None:
            from rlm_core.scanner.anchors.writing import describe_checkout

            workspace = self._disk.folder(given)
            added["checkout"] = describe_checkout(self._backend.call, checkout, workspace, args, stored)
        return added

    def _plain_root(self, folder: LocalCheckout) -> LocalCheckout:
        if folder not in self._roots and (root := _indexed_root(self._backend.call, self._disk, folder)):
            self._roots[folder] = root
        return self._roots.get(folder, folder)

    def _in_named_project(
        self, args: Arguments, stored: Json | None, here: LocalCheckout | None
    ) -> LocalCheckout | None:
        """The checkout of a call that gives no folder. A client may have started us anywhere."""
        if not (args.needs.files or (stored and stored.get("files"))):
            return here
        which = args.model_dump(include=_NAMES_A_PROJECT)
        project = self._backend.call("get_project", {"project_id": stored["project_id"]} if stored else which)
        if here and here.is_among(project["remotes"], project["folders"]):
            return here
        folder = project["working_directory"]
        return self._disk.checkout(folder) if folder else None


def _indexed_root(call: Call, disk: Disk, checkout: LocalCheckout) -> LocalCheckout | None:
    """This folder if it is a project's, or else the nearest indexed one around it.

    Outside git nothing on the disk marks a project's root, so the store is asked.
    """
    folders = [checkout.root, *disk.plain_parents(checkout.root)][: limits.PAGE_ITEMS]
    # An older endpoint lacks the operation.
    with suppress(NotFound):
        if (place := call("find_project_folder", {"folders": list(map(str, folders))})["place"]) is not None:
            return LocalCheckout(folders[place], folders[place])
    return None
