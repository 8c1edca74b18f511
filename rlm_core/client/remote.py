"""Reaches the operations at a team endpoint."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import metadata
from typing import BinaryIO
from urllib.parse import quote

import httpx2
from tenacity import Retrying, retry_if_exception, stop_after_attempt, wait_random_exponential

from rlm_core import limits
from rlm_core.access.client_name import CLIENT_HEADER, client_name
from rlm_core.errors import (
    Forbidden,
    InvalidInput,
    LimitExceeded,
    NotConfigured,
    RlmError,
    Unauthenticated,
    Unavailable,
    error_from_json,
)
from rlm_core.text import Json, shorten, storable, to_json

_ATTEMPTS = 4
_WAIT = wait_random_exponential(0.25, 4)
# `rlm serve` has no gateway to end a long request, so this is well past the gateway's 30 seconds.
_TIMEOUT = httpx2.Timeout(120, connect=5)
_NOT_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout)


class _NotRun(Unavailable):
    """The request never reached the operation, so any may be sent again."""


class RemoteBackend:
    def __init__(self, url: str, token: str | None) -> None:
        self._base = base_url(url)
        if token and not re.fullmatch(r"[!-~]+", token):
            raise NotConfigured(
                "RLM_TOKEN has spaces or other stray characters.",
                "Set it to the token alone.",
                argument="RLM_TOKEN",
            )
        # Sent by each request that needs it. As a default of the client, it would go to presigned URLs too.
        self._authorization = {"authorization": f"Bearer {token}"} if token else {}
        agent = {"user-agent": f"rlm-memory/{metadata.version('rlm-memory')}"}
        self._http = httpx2.Client(headers=agent, timeout=_TIMEOUT, follow_redirects=False)

    def call(self, name: str, arguments: Json) -> Json:
        body = storable(to_json(arguments)).encode()
        limits.REQUEST_BYTES.check(len(body), "Send a large text with `rlm store`.")
        url = f"{self._base}/api/v1/{quote(name, safe='')}"
        headers = self._authorization | {"content-type": "application/json"}
        if client := client_name():
            headers[CLIENT_HEADER] = client

        def attempt() -> Json:
            reply = self._send("POST", url, headers, body)
            if reply.is_success and (result := _json_object(reply)) is not None:
                return result
            raise self._refusal(reply)

        return _retried(attempt, repeatable=lambda: _is_idempotent(name))

    def upload(self, ticket: Json, body: BinaryIO, size_bytes: int) -> None:
        presigned = ticket.get("url")
        url = presigned or f"{self._base}/api/v1/uploads/{quote(ticket['upload_id'], safe='')}"
        headers = {"content-length": str(size_bytes)} | ({} if presigned else self._authorization)
        start = body.tell()

        def attempt() -> Json:
            body.seek(start)
            reply = self._send("PUT", url, headers, _chunks(body, size_bytes))
            if not reply.is_success:
                raise _storage_refusal(reply) if presigned else self._refusal(reply)
            return {}

        _retried(attempt, repeatable=lambda: True)

    def close(self) -> None:
        self._http.close()

    def _send(
        self, method: str, url: str, headers: dict[str, str], body: bytes | Iterator[bytes]
    ) -> httpx2.Response:
        # A presigned URL is a secret, so messages name only the host.
        host = httpx2.URL(url).netloc.decode()
        try:
            return self._http.request(method, url, headers=headers, content=body)
        except _NOT_SENT as error:
            reason = shorten(str(error) or "timed out", 100)
            raise _NotRun(f"Can't reach {host}: {reason}.", "Check RLM_URL and your network.") from None
        except httpx2.HTTPError as error:
            advice = "The call may have been carried out: look before you repeat it."
            raise Unavailable(f"No reply came from {host} ({type(error).__name__}).", advice) from None

    def _refusal(self, reply: httpx2.Response) -> RlmError:
        failure, status = _json_object(reply) or {}, reply.status_code
        if isinstance(failure.get("error"), str) and isinstance(failure.get("code"), str):
            if (failure["code"], failure.get("argument")) == ("not_found", "path"):
                return NotConfigured(f"Nothing is served under {self._base}.", "Check the path in RLM_URL.")
            return error_from_json({name: shorten(str(text), 2000) for name, text in failure.items()})
        # Anything else comes from a gateway, a proxy or some other site.
        if reply.is_redirect:
            target = shorten(reply.headers.get("location", "").partition("?")[0], 200)
            return NotConfigured(
                f"{self._base} redirects to {target}.", "Set RLM_URL to the endpoint itself."
            )
        if status == 429:
            return _NotRun(
                "The endpoint is turning away requests: too many at once.", "Try again in a moment."
            )
        if status == 413:
            return LimitExceeded("A gateway refused the request as too large.", "Send less.")
        if status in (401, 403):
            kind = Unauthenticated if status == 401 else Forbidden
            return kind(f"A gateway in front of {self._base} refused the call ({status}).", "Check RLM_URL.")
        if status >= 500:
            advice = "The call may have been carried out: look before you repeat it."
            return Unavailable(f"The endpoint failed or timed out ({status}).", advice)
        return NotConfigured(f"{self._base} is not an rlm-memory endpoint ({status}).", "Check RLM_URL.")


def base_url(given: str) -> str:
    """The endpoint's root, whether or not `given` ends in /mcp."""
    try:
        url = httpx2.URL(given)
    except httpx2.InvalidURL:
        url = httpx2.URL()
    if url.scheme not in ("http", "https") or not url.host or url.userinfo:
        raise NotConfigured("RLM_URL should look like https://HOST/mcp. The token goes in RLM_TOKEN.")
    return f"{url.scheme}://{url.netloc.decode()}{url.path.rstrip('/').removesuffix('/mcp')}"


def _retried(attempt: Callable[[], Json], repeatable: Callable[[], bool]) -> Json:
    def is_safe(error: BaseException) -> bool:
        return isinstance(error, _NotRun) or (isinstance(error, Unavailable) and repeatable())

    stop = stop_after_attempt(_ATTEMPTS)
    return Retrying(retry=retry_if_exception(is_safe), wait=_WAIT, stop=stop, reraise=True)(attempt)


def _is_idempotent(name: str) -> bool:
    from rlm_core.api import catalog

    operation = catalog.operations().get(name)
    return operation is not None and operation.idempotent


def _json_object(reply: httpx2.Response) -> Json | None:
    with suppress(ValueError):
        if isinstance(value := json.loads(reply.content), dict):
            return value
    return None


def _chunks(body: BinaryIO, size_bytes: int) -> Iterator[bytes]:
    while size_bytes:
        if not (chunk := body.read(min(size_bytes, limits.MIB))):
            raise InvalidInput("The file got shorter while it was being sent.", "Store it again.")
        size_bytes -= len(chunk)
        yield chunk


def _storage_refusal(reply: httpx2.Response) -> RlmError:
    code = re.search(r"<Code>(\w+)</Code>", reply.text)
    is_passing = reply.status_code >= 500 or (code and code[1] == "RequestTimeout")
    kind = Unavailable if is_passing else Forbidden
    return kind(
        f"The bucket refused the upload ({(code[1] if code else reply.status_code)}).", "Store it again."
    )
