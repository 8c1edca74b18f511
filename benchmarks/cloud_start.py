"""CPU time from a cold start to the first search, against a bare handler; and AWS requests when warm.

    python -m benchmarks.cloud_start [MEMORIES] [ROUNDS]

Each start is a new process of Lambda's runtime client. Its CPU time is the kernel's count at the first reply.
"""

import json
import os
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from benchmarks.memory_data import Language, add_synthetic_vectors, import_projects
from infra.local.gateway import through_gateway
from infra.local.runtime import Code, Function
from infra.local.servers import Request
from infra.local.services import ministack
from tests.support.embeddings import model_folder
from tests.support.http import bearer, rpc
from tests.support.lambdas import deployed
from tests.support.loopback import NOWHERE, stay_on_loopback


def call(function, token, tool, **arguments):
    message = rpc("tools/call", name=tool, arguments=arguments)
    headers = message["headers"] | bearer(token) | {"content-type": "application/json", "host": "localhost"}
    reply = through_gateway(function, Request("POST", "/mcp", headers, json.dumps(message["json"]).encode()))
    result = json.loads(reply.body)["result"]
    if result.get("isError"):
        raise RuntimeError(result)
    return result.get("structuredContent")


def cpu_seconds(function):
    # Linux names each process's CPU clock by a formula on its id.
    return time.clock_gettime((~function.instances[0].process.pid << 3) | 2)


def load(cloud, memories):
    """Without a queue, the import itself saves the snapshot that the worker otherwise would."""
    table, bucket = (cloud.template.values[name] for name in ("Table", "Bucket"))
    os.environ.update(AWS_ENDPOINT_URL=cloud.aws_url, RLM_TABLE=table, RLM_BUCKET=bucket)
    notes = list(Language(1).notes(memories))
    with tempfile.TemporaryDirectory() as scratch:
        import_projects(Path(scratch) / "home", {"large": notes, "small": notes[:10]})
        add_synthetic_vectors(Path(scratch) / "home")
    return notes[0]["title"]


def cold_starts(cloud, token, query, rounds):
    api = cloud.stack.functions["ApiFunction"]
    traced = {
        "POWERTOOLS_TRACE_DISABLED": "false",
        "AWS_XRAY_DAEMON_ADDRESS": NOWHERE.removeprefix("http://"),
    }
    cases = {
        "bare handler": (Code("benchmarks.cloud_bare.handler"), {}),
        "rlm-memory, traced": (api.code, traced),
        "rlm-memory, not traced": (api.code, {}),
        "  by words only": (api.code, {"RLM_EMBEDDINGS": "off"}),
    }
    seconds = {name: [] for name in cases}
    for _ in range(rounds + 1):
        for name, (code, env) in cases.items():
            with closing(Function(name, code, api.env | env, 120, api.log)) as function:
                found = call(function, token, "search_memory_light", project_name="large", query=query)
                seconds[name].append(cpu_seconds(function))
            assert code != api.code or (found["results"][0]["title"], found.get("message")) == (query, None)
    # The first round writes bytecode.
    bare = seconds["bare handler"][1:]
    for name, (_, *times) in seconds.items():
        ratio = statistics.median(ours / theirs for ours, theirs in zip(times, bare, strict=True))
        print(f"{name:<26}{statistics.median(times):6.2f} s {ratio:6.2f}x")


def warm_requests(cloud, token, query):
    api = cloud.stack.functions["ApiFunction"]
    for project in ("small", "large"):

        def search(project=project):
            call(api, token, "search_memory_light", project_name=project, query=query)

        def write(project=project):
            call(api, token, "remember_fact", project_name=project, title=os.urandom(8).hex(), summary=query)

        for work in (search, write):
            work()
            made = [r.operation for r in cloud.requests_of(work) if r.needs[0].leading_key != "tokens"]
            print(f"warm {work.__name__}, {project} project: {len(made)} requests ({', '.join(made)})")


def main(memories=10_000, rounds=9):
    stay_on_loopback()
    with ministack() as aws_url, deployed(aws_url, {"Embeddings": str(model_folder())}) as cloud:
        query, token = load(cloud, memories), cloud.token("benchmark")
        print(f"CPU from a cold start to the first search of {memories:,} memories, median of {rounds}")
        cold_starts(cloud, token, query, rounds)
        warm_requests(cloud, token, query)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
