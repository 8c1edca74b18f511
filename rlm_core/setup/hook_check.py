"""Hooks fail silently, so the doctor speaks for them."""

from collections.abc import Iterator

from rlm_core import clock
from rlm_core.hooks.state import last_error
from rlm_core.setup.check import Check

_RECENT_SECONDS = 7 * 86400


def check_hooks() -> Iterator[Check]:
    if (error := last_error()) and error["at"] > clock.now() - _RECENT_SECONDS:
        hook = " ".join(filter(None, ["rlm hook", error["client"], error["event"] and f"({error['event']})"]))
        yield Check(
            "hooks",
            "notice",
            f"{hook} last failed at {clock.timestamp(error['at'])[:19]}Z: {error['problem']}",
        )
