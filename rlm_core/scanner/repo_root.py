"""Which project a folder belongs to, where its root is, and what the map already has."""

from dataclasses import dataclass, field
from pathlib import Path

from rlm_core.filemap.protocol import SCAN_FORMAT, KnownFile, Revision
from rlm_core.projects.aliases import canonical_folder
from rlm_core.scanner.checkout import LocalCheckout, inspect_checkout
from rlm_core.scanner.disk import Call, Disk
from rlm_core.scanner.submodules import owning_checkout
from rlm_core.scanner.tree_diff import tree_id
from rlm_core.text import Json


@dataclass
class StoredMap:
    """The project as the server has it. Without an id, it doesn't exist yet."""

    project_id: str | None = None
    folders: list[str] = field(default_factory=list)
    remotes: list[str] = field(default_factory=list)
    has_model: bool = False
    revisions: dict[str, Revision] = field(default_factory=dict)
    # How far the project's log went when this was read.
    seq: int = 0
    files: dict[str, KnownFile] = field(default_factory=dict)

    def holds(self, checkout: LocalCheckout) -> bool:
        tree = tree_id(checkout)
        return any(known.tree == tree for known in self.files.values())


def fetch_map(call: Call, locator: Json) -> StoredMap:
    page = call("get_scan_state", locator | {"format": SCAN_FORMAT})
    if page["project_id"] is None:
        return StoredMap(has_model=page["has_model"])
    revisions = {tree: Revision.model_validate(data) for tree, data in page["revisions"].items()}
    mapped = StoredMap(
        page["project_id"], page["folders"], page["remotes"], page["has_model"], revisions, page["seq"]
    )
    while True:
        mapped.files |= {path: KnownFile(*row) for path, row in page["files"].items()}
        if not page["next"]:
            return mapped
        following = {"project_id": mapped.project_id, "format": SCAN_FORMAT, "after": page["next"]}
        page = call("get_scan_state", following)


def _checkout(disk: Disk, folder: Path) -> LocalCheckout:
    checkout = inspect_checkout(folder)
    return checkout if disk.allows(checkout.root) else LocalCheckout(folder, folder)


def find_root(call: Call, disk: Disk, folder: Path, name: str | None) -> tuple[LocalCheckout, StoredMap]:
    """Outside git, a folder's root is the outermost one around it that its project was indexed from."""
    checkout = owning_checkout(call, disk, _checkout(disk, folder), {"project_name": name})
    checkout.require_trust()
    mapped = fetch_map(call, {"project_name": name} | checkout.locator_arguments())
    if checkout.is_git:
        return checkout, mapped
    for parent in reversed(disk.plain_parents(folder)):
        around = LocalCheckout(parent, parent)
        if mapped.project_id or name:
            outer = mapped if canonical_folder(str(parent)) in mapped.folders else StoredMap()
        else:
            outer = fetch_map(call, around.locator_arguments())
        if outer.holds(around):
            return around, outer
    return checkout, mapped


def checkout_to_verify(disk: Disk, mapped: StoredMap, given: str | None) -> LocalCheckout | None:
    """The given or current folder if it is this project's, or else the last that the member indexed."""
    here = disk.checkout(given)
    if here and (here.remote_url in mapped.remotes or mapped.holds(here)):
        return here
    folders = [folder for folder in map(Path, reversed(mapped.folders)) if disk.allows(folder)]
    checkouts = [
        _checkout(disk, folder) for folder in sorted(folders, key=lambda folder: not folder.is_dir())
    ]
    return next(filter(mapped.holds, checkouts), next(iter(checkouts), None))
