"""The template's functions under Lambda's runtime client, each held to its role."""

import json
import os
import sys
import tempfile
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pytest

from infra.local.servers import serving
from infra.local.services import client, create_resources, stand_in_environment
from infra.local.stack import Stack, in_processes, new_token
from infra.template import Template
from rlm_core.client.remote import RemoteBackend
from tests.support.http import over_http
from tests.support.loopback import LOOPBACK_ENV
from tests.support.roles import Checkpoint


@dataclass(frozen=True)
class Deployment:
    template: Template
    aws_url: str
    stack: Stack
    checkpoint: Checkpoint
    log: Path

    @property
    def url(self):
        return f"{self.stack.url}/mcp"

    def token(self, member, role="writer"):
        with mock.patch.dict(os.environ, stand_in_environment(self.aws_url)):
            return new_token(self.template, member, role)

    def agent(self, member, role="writer"):
        return over_http(self.url, self.token(member, role))

    def backend(self, member, role="writer"):
        return closing(RemoteBackend(self.url, self.token(member, role)))

    def put_keys(self, keys):
        with closing(client("secretsmanager", self.aws_url)) as secrets:
            secrets.put_secret_value(SecretId=self.template.values["Keys"], SecretString=json.dumps(keys))

    def requests_of(self, work):
        """What the API function asked of AWS while `work` ran."""
        start = len(self.checkpoint.requests)
        work()
        return [request for request in self.checkpoint.requests[start:] if request.function == "ApiFunction"]


@contextmanager
def deployed(aws_url, parameters=None, *, code=None, env=None):
    if sys.platform != "linux":
        pytest.skip("Lambda's runtime client runs only on Linux")
    # A test of search by meaning passes "" for the default model.
    template = Template({"Embeddings": "off"} | (parameters or {}))
    create_resources(template, aws_url)
    checkpoint = Checkpoint(template, aws_url)
    with ExitStack() as running:
        checked_url = running.enter_context(serving(checkpoint))
        log = running.enter_context(tempfile.NamedTemporaryFile("a"))
        # No key is among these: the worker gets its keys from the secret, or not at all.
        offline = {name: value for name, value in LOOPBACK_ENV.items() if name.startswith("LITELLM")}
        offline |= {name: LOOPBACK_ENV[name] for name in ("MODAL_SERVER_URL", "OPENAI_BASE_URL")}
        endpoints = ("AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_LAMBDA", "AWS_BEDROCK_RUNTIME_ENDPOINT")
        env = offline | dict.fromkeys(endpoints, checked_url) | (env or {})
        stack = running.enter_context(in_processes(template, aws_url, code=code, env=env, log=log))
        checkpoint.upstreams["lambda"] = stack.lambda_url
        try:
            yield Deployment(template, aws_url, stack, checkpoint, Path(log.name))
        except BaseException as error:
            error.add_note(f"Refused: {checkpoint.refused}\n{Path(log.name).read_text()[-4000:]}")
            raise
    assert not checkpoint.refused, f"The template's roles don't allow these: {checkpoint.refused}"
