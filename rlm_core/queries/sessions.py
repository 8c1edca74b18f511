"""The kernels of `python_exec`, whose variables last from one call to the next.

Between calls a kernel is suspended into a blob, so any process can take the next one. A kernel that can't be
suspended stays in the process that ran it.
"""

import hashlib
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from pydantic import BaseModel

from rlm_core import clock, limits
from rlm_core.errors import Conflict, LimitExceeded, NotFound, RlmError, Unavailable
from rlm_core.jobs.jobs import Jobs
from rlm_core.jobs.run import JobRun
from rlm_core.kernels.port import Kernel, Launcher
from rlm_core.queries.contexts import Contexts
from rlm_core.queries.texts import Text, text_of
from rlm_core.storage.port import BlobStore, Key, Put, RecordStore, read_blob, version_of
from rlm_core.text import Json, to_json

_STATES = "transient/kernels"
_VARIABLES_GONE = "The variables of earlier calls are gone"


class _Session(BaseModel, frozen=True):
    handle: str | None = None
    # The job that left the variables as they are, and its result, in case that job is run again.
    last_job: str | None = None
    last_result: Json = {}
    # The job whose turn it is.
    busy_with: str | None = None


class _Resident(NamedTuple):
    kernel: Kernel
    since: float


def _hashed(*names: object) -> str:
    return hashlib.sha256(to_json(names).encode()).hexdigest()


class Sessions:
    def __init__(self, records: RecordStore, blobs: BlobStore, contexts: Contexts, jobs: Jobs) -> None:
        self._records = records
        self._blobs = blobs
        self._contexts = contexts
        self._jobs = jobs
        # By the job that last used each, oldest first.
        self._residents: dict[str, _Resident] = {}
        self._lock = threading.Lock()

    def run(
        self, run: JobRun, launcher: Launcher, name: str, handle: str | None, work: Callable[[Kernel], Json]
    ) -> Json:
        """Do `work` in the caller's kernel of this name. Without `handle`, PROMPT stays what it was."""
        # A token for fewer projects must not read what another of the member's tokens loaded.
        scope = None if run.caller.projects is None else sorted(run.caller.projects)
        key = Key("kernels", _hashed(run.caller.member, scope, name))
        states = f"{_STATES}/{_hashed(run.caller.member, launcher.name)}/"
        session, version = self._take_turn(run, key)
        if session.last_job == run.id:
            return session.last_result
        kernel, handle, notes = self._open(run, launcher, states, session, handle)
        try:
            with run.stopping(kernel.close):
                result = work(kernel)
            run.check()
            if run.calls.seconds_left() <= 0:
                seconds = run.calls.limits.seconds
                raise LimitExceeded(f"The code ran past the limit of {seconds:g} seconds. Do less at once.")
            self._put_away(states, run.id, kernel)
        except BaseException:
            kernel.close()
            raise
        result["notes"] = [*notes, *result.get("notes", [])]
        self._save(key, _Session(handle=handle, last_job=run.id, last_result=result), version)
        if session.last_job:
            self._blobs.delete(states + session.last_job)
        # A revived kernel, which has no notes, only replaced its own state.
        if notes or not session.last_job:
            self._end_least_used(launcher, states)
        return result

    def clear_expired(self) -> None:
        cutoff = clock.now() - limits.KERNEL_STATE_HOURS * 3600
        self._evict(lambda resident: resident.since < cutoff)
        for blob in list(self._blobs.list(f"{_STATES}/")):
            if blob.modified_at < cutoff:
                self._blobs.delete(blob.key)

    def close(self) -> None:
        self._evict(lambda _: True)

    def _take_turn(self, run: JobRun, key: Key) -> tuple[_Session, str]:
        """Calls to one kernel take turns. The turn passes on when its job ends, however that happens."""
        while run.calls.seconds_left() > 0:
            run.check()
            record = self._records.get(key)
            session = _Session.model_validate(record.data if record else {})
            if (
                not session.busy_with
                or session.busy_with == run.id
                or self._ends_soon(run, session.busy_with)
            ):
                with suppress(Conflict):
                    taken = session.model_copy(update={"busy_with": run.id})
                    return session, self._save(key, taken, version_of(record))
        raise Unavailable("This kernel is still busy with another call.", "Use another `kernel` name.")

    def _ends_soon(self, run: JobRun, job_id: str) -> bool:
        with suppress(NotFound):
            return self._jobs.wait(run.caller, job_id, seconds=1).finished
        return True

    def _save(self, key: Key, session: _Session, version: str) -> str:
        expires_at = int(clock.now()) + limits.KERNEL_STATE_HOURS * 3600
        return self._records.commit([Put(key, session.model_dump(), version, expires_at)])[key]

    def _open(
        self, run: JobRun, launcher: Launcher, states: str, session: _Session, handle: str | None
    ) -> tuple[Kernel, str | None, list[str]]:
        """The kernel, the handle that it has bound, and what the caller should be told."""
        wanted, why = handle or session.handle, "another handle was bound"
        try:
            text = self._text(run, wanted)
        except NotFound:
            if handle:
                raise
            wanted, text, why = None, text_of(""), "their context was deleted or has expired"
        if wanted == session.handle:
            if kernel := self._revive(launcher, states, session, text):
                return kernel, wanted, []
            why = "their kernel has ended"
        else:
            # A sandbox elsewhere would otherwise run on until it has been idle for long enough.
            with suppress(RlmError):
                if outdated := self._revive(launcher, states, session, text_of("")):
                    outdated.close()
        return launcher.start(text.source), wanted, [f"{_VARIABLES_GONE}: {why}."] if session.last_job else []

    def _text(self, run: JobRun, handle: str | None) -> Text:
        return self._contexts.text(self._contexts.get(run.caller, handle)) if handle else text_of("")

    def _revive(self, launcher: Launcher, states: str, session: _Session, text: Text) -> Kernel | None:
        if session.last_job is None:
            return None
        with self._lock:
            if resident := self._residents.pop(session.last_job, None):
                return resident.kernel
        state = read_blob(self._blobs, states + session.last_job)
        return None if state is None else launcher.resume(state, text.source)

    def _end_least_used(self, launcher: Launcher, states: str) -> None:
        """An agent that names a new kernel for every call would otherwise fill a disk, or a Modal bill."""
        # The call has succeeded, and the next new kernel tidies again.
        with suppress(RlmError):
            # Job ids sort by time.
            for key in sorted(blob.key for blob in self._blobs.list(states))[: -limits.MEMBER_KERNELS]:
                state = read_blob(self._blobs, key)
                self._blobs.delete(key)
                if state and (kernel := launcher.resume(state, text_of("").source)):
                    kernel.close()

    def _put_away(self, states: str, job_id: str, kernel: Kernel) -> None:
        if (state := kernel.suspend()) is not None:
            self._blobs.put(states + job_id, state)
            return
        with self._lock:
            self._residents[job_id] = _Resident(kernel, clock.now())
            surplus = list(self._residents.values())[: -limits.RESIDENT_KERNELS]
        self._evict(lambda resident: resident in surplus)

    def _evict(self, chosen: Callable[[_Resident], bool]) -> None:
        with self._lock:
            ids = [id for id, resident in self._residents.items() if chosen(resident)]
            kernels = [self._residents.pop(id).kernel for id in ids]
        for kernel in kernels:
            kernel.close()
