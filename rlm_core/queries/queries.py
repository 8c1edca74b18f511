"""Questions, deep queries and code: what is checked before each becomes a job, and what the job then does."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field

from rlm_core.access.caller import Caller
from rlm_core.completion.factory import model_name
from rlm_core.errors import Forbidden, InvalidInput, NotConfigured
from rlm_core.jobs.budget import Limits
from rlm_core.jobs.jobs import Jobs
from rlm_core.jobs.record import Job
from rlm_core.jobs.run import JobRun
from rlm_core.kernels.factory import open_launcher
from rlm_core.kernels.port import Kernel, Launcher, SubCall, SubReply
from rlm_core.limits import CELL_OUTPUT_CHARS, CELL_SECONDS, MIB
from rlm_core.projects.aliases import Locator
from rlm_core.projects.registry import Projects
from rlm_core.projects.view import ProjectView
from rlm_core.queries import checks
from rlm_core.queries.contexts import Context, Contexts
from rlm_core.queries.deep import deep_query
from rlm_core.queries.loop import child_run
from rlm_core.queries.map_reduce import MapReduce
from rlm_core.queries.passages import best_passages
from rlm_core.queries.project_text import best_matches, project_text
from rlm_core.queries.sessions import Sessions
from rlm_core.queries.texts import Text, normalized, text_of
from rlm_core.queries.trace import Node
from rlm_core.queries.tree import CellHost, Tree
from rlm_core.settings import Settings
from rlm_core.storage.port import BlobStore, RecordStore
from rlm_core.text import Json
from rlm_sandbox.clip import clipped

# Up to this size, passages are found within the request. Beyond it, that takes a job.
_PASSAGES_AT_ONCE_BYTES = 16 * MIB


@dataclass(frozen=True)
class Subject:
    """What a question is about: one of these."""

    context: str | None = None
    handle: str | None = None
    project: Locator = field(default_factory=Locator)


class Queries:
    def __init__(
        self,
        settings: Settings,
        records: RecordStore,
        blobs: BlobStore,
        projects: Projects,
        contexts: Contexts,
        jobs: Jobs,
    ) -> None:
        self._settings = settings
        self._projects = projects
        self._contexts = contexts
        self._jobs = jobs
        self._sessions = Sessions(records, blobs, contexts, jobs)

    def ask(self, caller: Caller, question: str, subject: Subject, limits: Json) -> Job | Json:
        """A job, or the result itself when there is no model and the text is small."""
        if self._settings.model:
            caller.require("writer")
        elif subject.context and not subject.handle:
            return best_passages(text_of(normalized(subject.context)), question)
        found = self._find(caller, subject)
        if not self._settings.model:
            if isinstance(found, ProjectView):
                return best_matches(found, question)
            if found.size_bytes <= _PASSAGES_AT_ONCE_BYTES:
                return best_passages(self._contexts.text(found), question)
        return self._submit("question", caller, question, _place(found) | {"question": question}, limits)

    def ask_deeply(
        self, caller: Caller, question: str, subject: Subject, max_depth: int | None, limits: Json
    ) -> Job:
        self._require_kernel()
        model_name(self._settings)
        depth, notes = max_depth or self._settings.max_depth, []
        if caller.on_team and depth > self._settings.max_depth:
            depth = self._settings.max_depth
            notes.append(f"max_depth was lowered to this server's ceiling of {depth}.")
        payload = _place(self._find(caller, subject)) | {"question": question, "max_depth": depth}
        return self._submit("deep_query", caller, question, payload, limits, notes)

    def execute(self, caller: Caller, code: str, handle: str | None, kernel: str) -> Job:
        self._require_kernel()
        place = _place(self._contexts.get(caller, handle)) if handle else {}
        return self._submit("python_exec", caller, code, place | {"code": code, "kernel": kernel}, {})

    def check(self, caller: Caller) -> Job:
        return self._jobs.submit("check", {}, caller, limits=Limits(seconds=checks.SECONDS))

    def run_checks(self, run: JobRun) -> Json:
        return checks.run_checks(run, self._settings, lambda: self._launcher(run.caller))

    def run_question(self, run: JobRun) -> Json:
        question = run.payload["question"]
        with self._text(run.caller, run.payload) as text:
            if self._settings.model:
                return _annotated(run, MapReduce(run, question, text).answer())
            return best_passages(text, question, run.check)

    def run_deep_query(self, run: JobRun) -> Json:
        launcher = self._launcher(run.caller)
        with self._text(run.caller, run.payload) as text:
            result = deep_query(run, launcher, run.payload["question"], text, run.payload["max_depth"])
        return _annotated(run, result, launcher)

    def run_python_exec(self, run: JobRun) -> Json:
        launcher, code = self._launcher(run.caller), run.payload["code"]

        def work(kernel: Kernel) -> Json:
            node = Node(run).child().begin("step", code=code)
            host = _ExecHost(Tree(run, launcher, self._settings.max_depth, child_run), 0, node)
            cell = kernel.run(code, host, timeout_seconds=CELL_SECONDS, output_chars=CELL_OUTPUT_CHARS)
            node.end(cell.error, output=cell.output, output_chars=cell.output_chars)
            result: Json = {"output": cell.output, "output_chars": cell.output_chars, "error": cell.error}
            result["final"] = cell.final and clipped(cell.final, CELL_OUTPUT_CHARS)
            result["notes"] = (
                ["The kernel was restarted, and its variables are gone."] if cell.state_lost else []
            )
            return result

        result = self._sessions.run(run, launcher, run.payload["kernel"], run.payload.get("handle"), work)
        return _annotated(run, result, launcher)

    def clear_expired(self) -> None:
        self._sessions.clear_expired()

    def close(self) -> None:
        self._sessions.close()

    def _submit(
        self, kind: str, caller: Caller, title: str, payload: Json, asked: Json, notes: Sequence[str] = ()
    ) -> Job:
        limits = Limits(**asked).within(self._settings)
        lowered = [
            f"limits.{name} was lowered to this server's ceiling of {allowed:,.10g}."
            for name, allowed in limits
            if asked.get(name, 0) > allowed
        ]
        payload = payload | {"notes": [*notes, *lowered]}
        return self._jobs.submit(
            kind, payload, caller, title=title, project_id=payload.get("project_id"), limits=limits
        )

    def _find(self, caller: Caller, subject: Subject) -> Context | ProjectView:
        """A text goes before a project."""
        if subject.context and subject.handle:
            raise InvalidInput("Pass either context (the text itself) or handle (a stored one), not both.")
        if subject.context:
            return self._contexts.store(caller, subject.context)
        if subject.handle:
            return self._contexts.get(caller, subject.handle)
        if subject.project.aliases(caller.member):
            return self._projects.open(caller, subject.project)
        raise InvalidInput(
            "Say what to ask about: pass context (a text), handle (a stored one) or project_name."
        )

    def _text(self, caller: Caller, place: Json) -> AbstractContextManager[Text]:
        if place.get("handle"):
            return nullcontext(self._contexts.text(self._contexts.get(caller, place["handle"])))
        return project_text(self._projects.view(place["project_id"]))

    def _require_kernel(self) -> None:
        # Only the worker has the kernels' libraries, but turning them off needs none.
        if self._settings.sandbox == "off":
            open_launcher(self._settings)

    def _launcher(self, caller: Caller) -> Launcher:
        launcher = open_launcher(self._settings)
        if caller.on_team and not launcher.confined:
            advice = "Its admin must install bubblewrap, or set RLM_SANDBOX to monty, docker or modal."
            raise Forbidden("A team endpoint won't run code in an unconfined kernel.", advice)
        return launcher


class _ExecHost(CellHost):
    _no_model: str | None = None

    def ask(self, calls: Sequence[SubCall]) -> list[SubReply]:
        """Here a missing model is an error for the code to see. Raised, it would cost the variables."""
        if self._no_model is None:
            try:
                return super().ask(calls)
            except NotConfigured as error:
                self._no_model = str(error)
        return [SubReply(error=self._no_model)] * len(calls)


def _place(found: Context | ProjectView) -> Json:
    """Where a job will find the text."""
    if isinstance(found, ProjectView):
        return {"project_id": found.id}
    return {"handle": found.handle, "project_id": found.project_id}


def _annotated(run: JobRun, result: Json, launcher: Launcher | None = None) -> Json:
    notes = [*result.get("notes", []), *run.payload["notes"]]
    for name in sorted(run.calls.unpriced):
        notes.append(
            f"{name} has no known price, so the cost limit can't be enforced. The others still hold."
        )
    if launcher and not launcher.confined:
        notes.append(
            f"The {launcher.name} kernel is not confined here: code can reach your files and network."
        )
    return result | {"notes": notes, "handle": run.payload.get("handle")}
