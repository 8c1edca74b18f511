"""The folders on this machine that a call may read."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from rlm_core.scanner.checkout import LocalCheckout, checkout_of
from rlm_core.text import Json

# Runs an operation on the server, given its name and arguments.
Call = Callable[[str, Json], Json]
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
