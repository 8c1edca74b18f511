"""Memory search and writes over stdio, against a tool that does nothing, and the server's peak memory.

python -m benchmarks.memory_speed [SCRATCH]

A SCRATCH folder keeps the store for the next run. The stored vectors are synthetic. Every query and write
that is timed is embedded by the real model. Peak memory is read from /proc, so this needs Linux.
"""

import asyncio
import os
import re
import sys
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

from benchmarks.memory_data import Language, add_synthetic_vectors, import_projects, run_rlm
from benchmarks.support import call, empty_client, median_ms, product_client
from tests.support.embeddings import model_folder

SIZES = {"small": 10_000, "large": 100_000}
ROUNDS = 300


def children():
    return {
        pid for task in Path("/proc/self/task").iterdir() for pid in (task / "children").read_text().split()
    }


def peak_megabytes(pid):
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6


async def measure(home, embeddings):
    language = Language(seed=2)
    queries = [language.text(4) for _ in range(ROUNDS + 10)]
    clients = {}

    async def search(project, query):
        found = await call(clients[project], "search_memory_light", project_name=project, query=query)
        if "words only" in found.get("message", ""):
            raise RuntimeError(found["message"])
        return found["results"]

    async def write_and_find(_):
        title = f"{language.text(5)} {os.urandom(4).hex()}"
        note = {"title": title, "summary": language.text(24)}
        saved = await call(clients["large"], "remember_fact", project_name="large", **note)
        if (await search("large", title))[0]["id"] != saved["memory_id"]:
            raise RuntimeError("A search missed the write before it")

    async with AsyncExitStack() as running:
        empty = await running.enter_async_context(empty_client())
        for project in SIZES:
            others = children()
            clients[project] = await running.enter_async_context(product_client(home, embeddings))
        [large_server] = children() - others
        nothing = {"empty tool": lambda _: call(empty, "nothing")}
        searches = {
            f"search at {size:,}": lambda number, project=project: search(project, queries[number])
            for project, size in SIZES.items()
        }
        for cases in (searches, {f"write, then find, at {SIZES['large']:,}": write_and_find}):
            times = await median_ms(nothing | cases, ROUNDS)
            for name, ms in times.items():
                print(f"  {name:32}{ms:7.2f} ms{ms / times['empty tool']:7.1f}x")
        print(f"  {'peak memory of that server':32}{peak_megabytes(large_server):7.0f} MB")


def main(keep=None):
    with tempfile.TemporaryDirectory() as scratch:
        home, language = Path(keep or scratch) / "home", Language(seed=1)
        if not home.exists():
            import_projects(home, {project: language.notes(size) for project, size in SIZES.items()})
            add_synthetic_vectors(home)
        for name, embeddings in (("meaning and words", str(model_folder())), ("words", "off")):
            print(name)
            asyncio.run(measure(home, embeddings))
        if keep:
            # What was written with no model would be embedded during the next run.
            run_rlm(home, str(model_folder()), "resummarize")


if __name__ == "__main__":
    main(*sys.argv[1:])
