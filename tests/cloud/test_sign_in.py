"""MCP's authorization flow, from the TypeScript client through an issuer on loopback to the API function."""

import json
from dataclasses import replace

import pytest

from infra.local.gateway import through_gateway
from infra.local.servers import serving
from tests.cloud.test_other_clients import node  # noqa: F401
from tests.support.issuer import CLIENT_ID, REDIRECT, Issuer
from tests.support.lambdas import deployed

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


@pytest.fixture(scope="module")
def cloud(aws_endpoint):
    issuer = Issuer()
    with serving(issuer) as url:
        issuer.url = f"{url}/us-east-1_pool"
        with deployed(aws_endpoint, {"OidcIssuer": issuer.url, "OidcAudience": CLIENT_ID}) as cloud:
            yield cloud.stack.functions["ApiFunction"], issuer


@pytest.mark.parametrize("keeps_challenge", [True, False], ids=["challenge", "well-known path"])
def test_client_discovers_signs_in_and_refreshes(node, cloud, keeps_challenge):  # noqa: F811
    api, issuer = cloud

    def gateway(request):
        reply = through_gateway(api, request)
        renamed = {} if keeps_challenge else {"www-authenticate": "x-amzn-remapped-www-authenticate"}
        return replace(
            reply, headers={renamed.get(name, name): value for name, value in reply.headers.items()}
        )

    with serving(gateway) as url:
        issuer.resource_servers.add(endpoint := f"{url}/mcp")
        done = node("node", "sign-in.js", f"{endpoint}?toolsets=memory", CLIENT_ID, REDIRECT)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["author"] == "sso:dev"
    assert issuer.issued[-2:] == [("authorization_code", endpoint), ("refresh_token", endpoint)]
