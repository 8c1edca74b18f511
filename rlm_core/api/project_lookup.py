"""From a call's arguments to its project and its files."""

from collections.abc import Collection, Iterable, Mapping

from rlm_core.access.caller import Caller
from rlm_core.access.log_ids import is_personal, project_id_of
from rlm_core.api import formats
from rlm_core.api.arguments import Checkout
from rlm_core.api.results.memory import Warned, Written
from rlm_core.app import App
from rlm_core.projects.aliases import Locator, canonical_folder
from rlm_core.projects.project import GLOBAL_ID, file_path
from rlm_core.projects.view import ProjectView
from rlm_core.text import shorten


def project_to_read(app: App, caller: Caller, locator: Locator) -> ProjectView | None:
    """None for a folder or remote that nobody has written about yet. An unknown name is an error."""
    return app.projects.find(caller, locator) if locator.is_place else app.projects.open(caller, locator)


def nothing_stored(app: App, caller: Caller, locator: Locator) -> str:
    """What a read says when `project_to_read` finds none."""
    return app.projects.changed_remote(caller, locator) or "Nothing is stored for this project yet."


class WriteTarget:
    """The project that a call writes to, created if need be, and the files that the call names."""

    def __init__(
        self, app: App, caller: Caller, locator: Locator, checkout: Checkout | None, *ids: str | None
    ) -> None:
        """`ids` are the memories and tasks that the write refers to, which only an existing project holds."""
        self.view, self._created = (
            (app.projects.open(caller, locator), False) if any(ids) else app.projects.ensure(caller, locator)
        )
        self.files = NamedFiles(app, caller, self.view, checkout)
        self._known_only_by_folder = caller.on_team and not (locator.remote or locator.name)

    def reply(self, redacted: list[str], deleted: Collection[str] = ()) -> Written:
        remarks = formats.redactions(redacted), self.files.warning(deleted)
        reply = formats.merged(Written, {"project_id": self.view.id}, *remarks)
        if self._created:
            reply["message"] = f"Created the project {self.view.project.name!r}."
            if self._known_only_by_folder:
                reply["message"] += " Its path finds it only for you: teammates must pass this project_name."
        return reply


class NamedFiles:
    """Spells the files that a call names, and knows their present content."""

    def __init__(self, app: App, caller: Caller, view: ProjectView, checkout: Checkout | None) -> None:
        self._app = app
        self._view = view = app.projects.view(project_id_of(view.id)) if is_personal(view.id) else view
        self._roots: list[str] = []
        self._top: list[str] = []
        self._on_disk: Mapping[str, str] = {}
        self._spellings: Mapping[str, str] = {}
        self._missing: list[str] = []
        if view.id == GLOBAL_ID:
            return
        self._roots = view.project.folders(caller.member)
        # The folder that the caller's server runs in may be another project's.
        if checkout and set(checkout.locator.aliases(caller.member)) & set(view.project.aliases):
            self._top = [canonical_folder(checkout.root)]
            self._on_disk, self._spellings = checkout.hashes, checkout.spellings
            self._missing = checkout.missing

    def path(self, raw: str) -> str:
        # The checkout's top comes first, because an imported folder may be a subfolder of it.
        return file_path(file_path(self._spellings.get(raw, raw), self._top), self._roots)

    def paths(self, raw: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(map(self.path, raw)))

    def warning(self, deleted: Collection[str] = ()) -> Warned:
        """For the reply. A memory with a mistyped path would never be shown with its file."""
        paths = shorten(", ".join(path for path in self._missing if path not in deleted), 300)
        return {"warning": f"Saved, but check these paths, where there is no file: {paths}"} if paths else {}

    def hashes(self, paths: list[str]) -> dict[str, str]:
        """The disk knows better than the map, which has yet to see the edit just made."""
        unknown = [path for path in paths if path not in self._on_disk]
        return {**(self._app.file_map.hashes(self._view, unknown) if unknown else {}), **self._on_disk}
