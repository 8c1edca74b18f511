"""Running a round of upkeep by hand."""

from rlm_core import limits
from rlm_core.access.caller import Caller
from rlm_core.api.arguments import Arguments, Name
from rlm_core.api.operation import operation
from rlm_core.app import App
from rlm_core.errors import NotFound
from rlm_core.projects.aliases import Locator
from rlm_core.text import Json


class Resummarize(Arguments):
    project_name: Name | None = None


class UpkeepJob(Arguments):
    job_id: Name


@operation("writer")
def resummarize(app: App, caller: Caller, args: Resummarize) -> Json:
    """Queue new digests for one project, or for each of the caller's that has changed."""
    if args.project_name:
        view = app.projects.open(caller, Locator.of_name(args.project_name))
        started = app.upkeep.start_project(caller, view.project)
    else:
        started = app.upkeep.start_round(caller)
    jobs = [{"job_id": job.id, "name": project and project.name} for project, job in started.jobs]
    return {"jobs": jobs, "unchanged": started.unchanged}


@operation("writer", read_only=True)
def await_resummarize(app: App, caller: Caller, args: UpkeepJob) -> Json:
    """Wait briefly for a job that `resummarize` queued, and say what it did."""
    if app.jobs.get(caller, args.job_id).kind != "resummarize":
        raise NotFound("That job is not one of upkeep.", "Read it with rlm_job.")
    job = app.jobs.wait(caller, args.job_id, limits.JOB_WAIT_SECONDS)
    state = {"job_id": job.id, "status": job.status, "finished": job.finished, "usage": job.usage}
    return state | app.jobs.result(job) | ({"error": job.error["message"]} if job.error else {})
