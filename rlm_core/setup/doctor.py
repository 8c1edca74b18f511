"""Tries each part of the setup for real. An error's own message says how to fix it."""

import difflib
import io
import os
import secrets
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from importlib import metadata
from typing import Literal, NamedTuple

from rlm_core import clock, limits
from rlm_core.app import App
from rlm_core.client.backend import Backend, open_backend
from rlm_core.completion.factory import open_provider
from rlm_core.completion.port import Request, user
from rlm_core.errors import RlmError, Unauthenticated, Unavailable
from rlm_core.jobs.threads import Background
from rlm_core.kernels.factory import open_launcher
from rlm_core.kernels.port import Source, SubCall, SubReply
from rlm_core.settings import Settings
from rlm_core.setup.client_config import is_loopback
from rlm_core.setup.predecessors import findings
from rlm_core.storage.port import Delete, Key, Put, read_blob
from rlm_core.text import Json

_SECONDS = 60
_QUESTION = "Reply with the word OK."
_CODE, _OUTPUT = "6 * 7", "42"
_NO_MODEL = "None is set, so deep queries are off. Everything else works."


class Check(NamedTuple):
    name: str
    # Only `failed` makes the setup unhealthy.
    status: Literal["ok", "failed", "notice", "skipped"]
    detail: str
    fix: str | None = None


def examine(load_settings: Callable[[], Settings]) -> Iterator[Check]:
    try:
        settings = load_settings()
    except RlmError as error:
        yield _failed("settings", error)
        return
    yield from _misspelt_settings()
    yield from (_team_endpoint if settings.url else _this_machine)(settings)
    yield from (Check("moving", "notice", *finding) for finding in findings(settings))


def _tried(name: str, attempt: Callable[[], str]) -> Check:
    try:
        return Check(name, "ok", attempt())
    except RlmError as error:
        return _failed(name, error)


def _failed(name: str, error: RlmError) -> Check:
    return Check(name, "failed", error.problem, error.cli_advice or error.advice or None)


def _misspelt_settings() -> Iterator[Check]:
    known = [f"RLM_{field.upper()}" for field in Settings.model_fields]
    for name in sorted(os.environ.keys() - known):
        if name.startswith("RLM_") and (nearest := difflib.get_close_matches(name, known, 1, 0.85)):
            yield Check("settings", "notice", f"{name} is not a setting.", f"Did you mean {nearest[0]}?")


def _this_machine(settings: Settings) -> Iterator[Check]:
    yield _tried("storage", partial(_try_storage, settings))
    yield Check("endpoint", "skipped", "RLM_URL is not set, so no team endpoint or token is used.")
    if settings.token:
        yield Check("token", "notice", "RLM_TOKEN is set without RLM_URL.", "Set RLM_URL to join your team.")
    if not settings.model:
        yield Check("model", "skipped", _NO_MODEL, "To add one, set RLM_MODEL=provider/model and its key.")
    for name in dict.fromkeys(filter(None, [settings.model, settings.model and settings.sub_model])):
        yield _tried("model", partial(_try_model, settings, name))
    if settings.sandbox == "off":
        yield Check("kernel", "skipped", "RLM_SANDBOX is off.")
    else:
        yield _tried("kernel", partial(_try_kernel, settings))


def _try_storage(settings: Settings) -> str:
    probe = secrets.token_hex(8)
    key, blob = Key("doctor", probe), f"transient/doctor/{probe}"
    with closing(App(settings)) as app:
        records, blobs = app.records, app.blobs
        records.commit([Put(key, {}, expires_at=int(clock.now()) + 3600)])
        blobs.put(blob, probe.encode())
        read_back = records.get(key) and read_blob(blobs, blob) == probe.encode()
        records.commit([Delete(key)])
        blobs.delete(blob)
    place = (
        f"the table {settings.table} and the bucket {settings.bucket}" if settings.table else settings.home
    )
    if not read_back:
        raise Unavailable(f"What was written to {place} didn't come back.", "Check the disk or the service.")
    return f"Wrote to {place}, and read it back."


def _try_model(settings: Settings, name: str) -> str:
    provider = open_provider(settings)
    model = provider.describe(name)
    seconds = min(settings.model_timeout_seconds, _SECONDS)
    request, over = (
        Request(model, [user(_QUESTION)], min(model.reply_tokens, 256), seconds),
        threading.Event(),
    )
    call = Background(lambda: provider.complete(request, over), over)
    if not over.wait(seconds):
        over.set()
        raise Unavailable(
            f"{name} did not answer in {seconds:g} seconds.", "Check the provider and RLM_API_BASE."
        )
    unpriced = "" if model.price else " Its price is unknown, so only call and token limits hold."
    return f"{name} answered in {call.result().seconds:.1f} s.{unpriced}"


class _NoHost:
    def ask(self, calls: Sequence[SubCall]) -> list[SubReply]:
        return [SubReply(error="This is only a check.") for _ in calls]

    def cite(self, start: int, end: int) -> None:
        pass


def _try_kernel(settings: Settings) -> str:
    launcher = open_launcher(settings)
    with closing(launcher.start(Source(0, io.BytesIO))) as kernel:
        cell = kernel.run(_CODE, _NoHost(), timeout_seconds=_SECONDS, output_chars=200)
    _require_output(launcher.name, cell.error or cell.output)
    exposed = (
        "" if launcher.confined else " It isn't confined: a model's code can reach your files and network."
    )
    return f"{launcher.name} ran a line of code.{exposed}"


def _require_output(kernel: str, output: str) -> None:
    if output.strip() != _OUTPUT:
        raise Unavailable(f"{kernel} gave {output[:200]!r} for {_CODE}.", "Try another RLM_SANDBOX.")


def _team_endpoint(settings: Settings) -> Iterator[Check]:
    try:
        with closing(open_backend(settings)) as backend:
            server = backend.call("describe_server", {})
            yield from _reached(settings, server)
            yield from _through(backend, server)
    except Unauthenticated as error:
        yield Check("endpoint", "ok", f"{settings.url} answers.")
        yield _failed("token", error)
    except RlmError as error:
        yield _failed("token" if error.argument == "RLM_TOKEN" else "endpoint", error)


def _reached(settings: Settings, server: Json) -> Iterator[Check]:
    url, ours = settings.url or "", metadata.version("rlm-memory")
    yield Check("endpoint", "ok", f"{url} runs rlm-memory {server['version']}.")
    if server["version"] != ours:
        yield Check(
            "endpoint", "notice", f"This rlm is {ours}.", "If a call is refused, upgrade the older one."
        )
    if settings.token and url.startswith("http:") and not is_loopback(url):
        yield Check("endpoint", "notice", "Your token travels unencrypted.", "Use an https:// URL.")
    caller = server["caller"]
    scope = "all projects" if caller["projects"] is None else f"{len(caller['projects'])} of the projects"
    if caller["on_team"]:
        yield Check("token", "ok", f"You are {caller['member']}, with the {caller['role']} role in {scope}.")
    else:
        yield Check("token", "skipped", "This endpoint asks for none.")


def _through(backend: Backend, server: Json) -> Iterator[Check]:
    """The model and the kernel are tried by real jobs, which also proves the queue and the worker."""

    def storage() -> str:
        total = backend.call("rlm_list_projects", {})["total"]
        return f"Read the endpoint's {server['storage']} storage. Projects that you can use: {total}."

    def model() -> str:
        asked = {"question": _QUESTION, "context": "This is a check by rlm doctor."}
        _job_result(backend, "ask_question", asked)
        return f"{server['model']} answered through the endpoint."

    def kernel() -> str:
        result = _job_result(backend, "python_exec", {"code": _CODE, "kernel": "rlm-doctor"})
        _require_output(server["kernel"], result.get("error") or result.get("output", ""))
        return f"{server['kernel']} ran a line of code at the endpoint."

    yield _tried("storage", storage)
    for name, attempt in (("model", model), ("kernel", kernel)):
        if server[name] in (None, "off"):
            yield Check(name, "skipped", _NO_MODEL if name == "model" else "The endpoint runs no code.")
        elif server["caller"]["role"] == "reader":
            yield Check(name, "skipped", f"It is {server[name]}. A reader's token can't try it.")
        elif (check := _tried(name, attempt)).status == "failed":
            yield check._replace(fix=f"On the endpoint: {check.fix or 'read its log.'}")
        else:
            yield check


def _job_result(backend: Backend, operation: str, arguments: Json) -> Json:
    result = backend.call(operation, arguments)
    for _ in range(_SECONDS // limits.JOB_WAIT_SECONDS - 1):
        if result["status"] in ("queued", "running"):
            result = backend.call("rlm_job", {"job_id": result["job_id"]})
    if result["status"] in ("queued", "running"):
        with suppress(RlmError):
            backend.call("rlm_job", {"job_id": result["job_id"], "cancel": True})
        raise Unavailable(
            f"The job was still {result['status']} after a minute.", "Check the queue and the worker's log."
        )
    if result["status"] != "done":
        raise Unavailable(f"The job ended as {result['status']}.", f"See `rlm jobs {result['job_id']}`.")
    return result
