"""Keeps tests and benchmarks on this machine. Several libraries reach for the outside by default."""

import os

from infra.local.servers import free_port, listening

__all__ = ["LOOPBACK_ENV", "NOWHERE", "free_port", "listening", "stay_on_loopback"]

# Nothing listens on the discard port, so a test that forgot its stand-in fails at once.
NOWHERE = "http://127.0.0.1:9"

LOOPBACK_ENV = {
    "AWS_EC2_METADATA_DISABLED": "true",
    # The key that the stand-in knows.
    "AWS_ACCESS_KEY_ID": "local",
    "AWS_SECRET_ACCESS_KEY": "local",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_ENDPOINT_URL": NOWHERE,
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "LITELLM_MODE": "PRODUCTION",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_LOCAL_AUTOROUTER_PRESETS": "True",
    "LITELLM_LOCAL_BLOG_POSTS": "True",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_POLICY_TEMPLATES": "True",
    "MODAL_SERVER_URL": NOWHERE,
    "MODAL_TOKEN_ID": "ak-testing",
    "MODAL_TOKEN_SECRET": "as-testing",
    "OPENAI_API_KEY": "testing",
    "OPENAI_BASE_URL": NOWHERE,
    "ORT_DISABLE_TELEMETRY": "1",
    "POWERTOOLS_TRACE_DISABLED": "true",
    # Tests that are about search by meaning ask for the real model.
    "RLM_EMBEDDINGS": "off",
    "SAM_CLI_TELEMETRY": "0",
}


def stay_on_loopback():
    for name in [name for name in os.environ if name.startswith(("RLM_", "AWS_", "MODAL_"))]:
        del os.environ[name]
    os.environ.update(LOOPBACK_ENV)
