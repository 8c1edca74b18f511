"""What each kind of call asks of AWS, counted against the stand-in, and what that costs at list prices.

    python -m benchmarks.cloud_costs

Requests and DynamoDB units are counted. Lambda's time is assumed, because a stand-in's speed says nothing.
"""

import time
from collections import Counter
from contextlib import closing

from benchmarks.memory_data import Language
from infra.local.services import client, ministack
from tests.support.embeddings import model_folder
from tests.support.lambdas import deployed
from tests.support.loopback import stay_on_loopback
from tests.support.model_server import PRICED_MODEL, code, model_server, steps
from tests.support.story import finished

# US dollars for a million, in us-east-1.
PRICES = {
    "read": 0.125,
    "write": 0.625,
    "s3 get": 0.4,
    "s3 put": 5,
    "sqs": 0.4,
    "call": 1.2,
    "gb-second": 16.7,
}
MEMORY_GB = {"ApiFunction": 1769 / 1024, "WorkerFunction": 3008 / 1024}
PROJECT = {"project_name": "shop"}


def is_idle(cloud):
    waiting = ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"]
    with closing(client("sqs", cloud.aws_url)) as sqs:
        queue = sqs.get_queue_attributes(QueueUrl=cloud.template.values["JobQueue"], AttributeNames=waiting)
    return not any(int(queue["Attributes"][name]) for name in waiting)


def counted(cloud, work):
    # Otherwise the jobs of earlier calls would be counted too.
    while not is_idle(cloud):
        time.sleep(1)
    start = len(cloud.checkpoint.requests)
    work()
    counts = Counter()
    for request in cloud.checkpoint.requests[start:]:
        if request.needs[0].leading_key != "tokens" and request.service != "secretsmanager":
            counts.update(requests=1, read=request.read_units, write=request.write_units)
            if request.service == "s3":
                counts["s3 get" if request.operation == "GetObject" else "s3 put"] += 1
            # Lambda then receives and deletes the message.
            counts["sqs"] += 3 * (request.service == "sqs")
    return counts


def cases(call):
    """Each name has its work, and the seconds assumed in the API function and in the worker."""
    words = Language(2)

    def remember():
        note = {"title": f"Retry {words.text(5)}", "summary": words.text(24), "content": words.text(150)}
        call("remember_decision", PROJECT | note)

    def finish(job):
        finished(call, {"status": "queued"} | job)

    def ask():
        finish(call("rlm_deep_query", {"question": "Why?", "context": words.text(150_000)}))

    def digest():
        finish(call("resummarize", PROJECT)["jobs"][0])

    call("rlm_init", PROJECT)
    for _ in range(100):
        remember()
    return {
        "Search, 10 hits": (
            lambda: call("search_memory_light", PROJECT | {"query": "retry", "limit": 10}),
            0.1,
            0,
        ),
        "Remember, 1 KB": (remember, 0.1, 0),
        "Project summary": (lambda: call("get_project_summary", PROJECT), 0.1, 0),
        "Digest of 100 memories": (digest, 0, 15),
        "Deep query, 1 MB, 20 sub-calls": (ask, 60, 60),
    }


def main():
    stay_on_loopback()
    script = steps(code("FINAL = rlm_batch([('Why?', PROMPT[n * 999:][:999]) for n in range(20)])[0]"))
    with (
        model_server(script) as model,
        ministack() as aws_url,
        deployed(
            aws_url, {"Model": PRICED_MODEL, "ApiBase": model.url, "Embeddings": str(model_folder())}
        ) as cloud,
        cloud.backend("benchmark") as backend,
    ):
        cloud.put_keys({"OPENAI_API_KEY": "testing"})
        print(
            "| Call | AWS requests | Read units | Write units | Assumed seconds, API + worker | $ for 1,000 |"
        )
        print("|---|---|---|---|---|---|")
        for name, (work, api_seconds, worker_seconds) in cases(backend.call).items():
            work()
            counts = counted(cloud, work)
            gb_seconds = api_seconds * MEMORY_GB["ApiFunction"] + worker_seconds * MEMORY_GB["WorkerFunction"]
            billed = {**counts, "call": 1, "gb-second": gb_seconds}
            dollars = sum(billed.get(item, 0) * price for item, price in PRICES.items()) / 1000
            cells = (
                name,
                counts["requests"],
                counts["read"],
                counts["write"],
                f"{api_seconds} + {worker_seconds}",
            )
            print("|", " | ".join(map(str, cells)), f"| {dollars:.3f} |")


if __name__ == "__main__":
    main()
