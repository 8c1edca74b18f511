"""Indexing and file queries over stdio, against a word count and a tool that does nothing.

python -m benchmarks.file_speed FOLDER

FOLDER is the unpacked source release of Django 3.0, which the requests are written for.
"""

import argparse
import asyncio
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.support import call, empty_client, median_ms, product_client

RUNS = 3
ROUNDS = 300
COUNT_WORDS = r"""
import collections, os, re, sys
for folder, _, names in os.walk(sys.argv[1]):
    for name in names:
        with open(os.path.join(folder, name), "rb") as file:
            raw = file.read()
        if b"\0" not in raw[:8192]:
            collections.Counter(re.findall(r"\w+", raw.decode(errors="replace")))
"""
REQUESTS = [
    "how are passwords hashed",
    "cascade delete of related objects",
    "send email over SMTP with a timeout",
    "QuerySet.bulk_create() ignores the batch size on SQLite",
    "the autoreloader misses changes to manage.py",
    "add a list filter to the admin changelist",
    "tests for the CSRF middleware",
    "makemigrations does not notice a renamed field",
    "documentation about the cache framework",
    "FileSystemStorage sets the wrong permissions on uploads",
]


async def seconds(awaitable):
    start = time.perf_counter()
    await awaitable
    return time.perf_counter() - start


def query(client, request):
    return call(client, "rlm_query", project_name="django", user_request=request)


async def index_twice(folder, home):
    """The first time lasts until a query has been answered, so it includes building the search index."""
    count = [sys.executable, "-c", COUNT_WORDS, folder]
    times = {"word count": await seconds(asyncio.to_thread(subprocess.run, count, check=True))}
    arguments = {"project_name": "django", "directory_path": str(folder)}
    async with product_client(home) as client:
        times["indexing"] = await seconds(call(client, "rlm_index_codebase", **arguments))
        times["indexing"] += await seconds(query(client, REQUESTS[0]))
        times["indexing again"] = await seconds(call(client, "rlm_index_codebase", **arguments))
    return times


async def time_queries(folder, home):
    report = "Deleting is slow\n" + (folder / "django/db/models/query.py").read_text()[:50_000]
    async with empty_client() as empty, product_client(home) as client:
        cases = {
            "empty tool": lambda _: call(empty, "nothing"),
            "file query": lambda number: query(client, REQUESTS[number % len(REQUESTS)]),
        }
        times = await median_ms(cases, ROUNDS)
        return times | await median_ms({"50,000 characters": lambda _: query(client, report)}, 20, warm_up=2)


async def measure(folder, scratch):
    runs = [await index_twice(folder, scratch / str(number)) for number in range(RUNS)]
    for name in runs[0]:
        print(f"{name:20}" + "".join(f"{run[name]:8.2f} s" for run in runs))
    queries = await time_queries(folder, scratch / "0")
    for name, ms in queries.items():
        print(f"{name:20}{ms:8.2f} ms")
    print()
    for name, base in (("indexing", "word count"), ("indexing again", "indexing")):
        print(f"{name} / {base}: {statistics.median(run[name] / run[base] for run in runs):.2f}x")
    print(f"file query / empty tool: {queries['file query'] / queries['empty tool']:.2f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(measure(parser.parse_args().folder.resolve(), Path(scratch)))


if __name__ == "__main__":
    main()
