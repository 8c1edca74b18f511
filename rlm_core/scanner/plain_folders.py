"""Outside git nothing on the disk marks a project's root, so the store is asked where it was indexed from."""

from contextlib import suppress

from rlm_core import limits
from rlm_core.errors import NotFound
from rlm_core.scanner.checkout import LocalCheckout
from rlm_core.scanner.disk import Call, Disk


def project_root(call: Call, disk: Disk, checkout: LocalCheckout) -> LocalCheckout | None:
    """This folder if it is a project's, or else the nearest indexed one around it."""
    folders = [checkout.root, *disk.plain_parents(checkout.root)][: limits.PAGE_ITEMS]
    # An older endpoint lacks the operation.
    with suppress(NotFound):
        if (place := call("find_project_folder", {"folders": list(map(str, folders))})["place"]) is not None:
            return LocalCheckout(folders[place], folders[place])
    return None
