"""Watching jobs, reading their answers, and what they cost."""

from typing import TYPE_CHECKING, Annotated, cast

from pydantic import Field
from pydantic.json_schema import SkipJsonSchema

from rlm_core import limits
from rlm_core.access.caller import Caller
from rlm_core.api.arguments import Arguments, Name, Offset, PageSize
from rlm_core.api.operation import operation
from rlm_core.api.pagination import page_of
from rlm_core.api.results.contexts import OfAnyJob
from rlm_core.app import App
from rlm_core.errors import error_from_json
from rlm_core.text import Json

if TYPE_CHECKING:
    from rlm_core.jobs.record import Job

# Escaped as JSON, this still fits a Lambda's reply.
_LONG_PAGE_CHARS = 500_000
_LISTED_FIELDS = {
    *("kind", "title", "subject", "handle", "member", "project_id"),
    *("status", "created_at", "finished_at", "limits"),
}

# For programs that follow a job themselves. Models never see it.
Wait = SkipJsonSchema[Annotated[float, Field(ge=0, le=limits.JOB_WAIT_SECONDS)]]


class JobArguments(Arguments):
    job_id: Name
    cancel: bool = False
    offset: Offset = 0
    wait_seconds: Wait = limits.JOB_WAIT_SECONDS


class AnswerArguments(Arguments):
    job_id: Name
    offset: Offset = 0


class TrajectoryArguments(Arguments):
    job_id: Name
    cursor: Offset = 0
    wait_seconds: Wait = 0


class ListArguments(Arguments):
    limit: PageSize = 20
    after: Name | None = None
    chores: bool = False


class SpendingArguments(Arguments):
    days: int = Field(7, ge=1, le=90)


def job_reply(app: App, caller: Caller, job_id: str, wait_seconds: float, offset: int = 0) -> Json:
    """What a tool says of a job: its result, its progress, or the error that ended it."""
    job = app.jobs.wait(caller, job_id, wait_seconds)
    if job.error:
        raise error_from_json(job.error)
    result = {name: value for name, value in app.jobs.result(job).items() if value not in (None, [])}
    reply: Json = {"status": job.status, "job_id": job.id, "usage": job.usage}
    if not job.finished:
        return reply | {"message": "Still working. Call rlm_job with this job_id to wait for the result."}
    if (answer := result.pop("answer", None)) is None:
        return result | reply
    if offset:
        result = {}
    page, next_offset = page_of(answer, offset, result | reply)
    if offset or next_offset:
        reply |= {"answer_chars": len(answer), "next_offset": next_offset}
    if next_offset:
        reply["message"] = "The answer goes on. Call rlm_job with this job_id and offset=next_offset."
    return {"answer": page} | result | reply


def _listed(job: "Job") -> Json:
    error = {"error": job.error["message"]} if job.error else {}
    return {"job_id": job.id, **job.model_dump(include=_LISTED_FIELDS), "usage": job.usage, **error}


@operation("reader", "context", read_only=False)
def rlm_job(app: App, caller: Caller, args: JobArguments) -> OfAnyJob:
    """Wait up to 20 s for the job_id that another tool returned, then give its progress or result.
    offset reads on in a long answer; cancel stops the job."""
    if args.cancel:
        app.jobs.cancel(caller, args.job_id)
    return cast(OfAnyJob, job_reply(app, caller, args.job_id, args.wait_seconds, args.offset))


@operation("reader")
def read_answer(app: App, caller: Caller, args: AnswerArguments) -> Json:
    """A job's answer, in longer pages than a model could take."""
    answer = app.jobs.result(app.jobs.get(caller, args.job_id)).get("answer", "")
    end = args.offset + _LONG_PAGE_CHARS
    return {"answer": answer[args.offset : end], "next_offset": end if end < len(answer) else None}


@operation("reader")
def get_job(app: App, caller: Caller, args: TrajectoryArguments) -> Json:
    """A job, and the steps and sub-calls that were added or changed since `cursor`. Merge them by id."""
    job = app.jobs.wait(caller, args.job_id, args.wait_seconds)
    nodes, cursor = app.jobs.trajectory(job, args.cursor)
    question = {} if args.cursor else {"question": app.jobs.question(job)}
    return _listed(job) | question | {"nodes": nodes, "cursor": cursor, "more": cursor < job.journal_pages}


@operation("reader")
def list_jobs(app: App, caller: Caller, args: ListArguments) -> Json:
    """Your jobs, or everyone's for an admin, newest first. `chores` lists the server's own work instead."""
    jobs = app.jobs.recent(caller, args.limit + 1, after=args.after, chores=args.chores)
    more = len(jobs) > args.limit
    return {"jobs": [_listed(job) for job in jobs[: args.limit]], "next": jobs[-2].id if more else None}


@operation("admin", read_only=True)
def list_spending(app: App, caller: Caller, args: SpendingArguments) -> Json:
    """What each member has spent on models, by UTC day and kind of work. Running jobs are included."""
    caller.require_all_projects("see the team's spending")
    daily = {"daily_tokens": app.settings.daily_tokens, "daily_cost_usd": app.settings.daily_cost_usd}
    return daily | {"spending": app.jobs.spending(args.days)}
