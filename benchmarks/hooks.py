"""Hooks against starting Python and against `rlm search`: python -m benchmarks.hooks

Each is a whole process, timed until its output closes, on a project of 500 notes. See docs/hooks.md.
"""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.support import median_ms
from rlm_core import Client
from tests.filemap.conftest import SHOP, Tree
from tests.support.embeddings import model_folder
from tests.support.loopback import stay_on_loopback

RLM = Path(sys.executable).with_name("rlm")
NOTED = "src/billing/invoice.py"
QUESTION = "how is tax rounded on an invoice"


def running(*command, events=lambda number: "", says=None):
    async def run(number):
        done = subprocess.run(command, input=events(number), check=True, capture_output=True, text=True)
        assert says is None or bool(done.stdout) == says, (command, events(number))

    return run


def hook(name, *, says=True, **fields):
    """Each round is a new conversation, which has edited a file by the time that it stops."""

    def event(number):
        conversation = f"{number} {'prompted' if 'prompt' in fields else 'working'}"
        return json.dumps({"hook_event_name": name, "session_id": conversation, **fields})

    return running(RLM, "hook", "claude-code", events=event, says=says)


def fill(root):
    Tree(root, SHOP).publish()
    os.chdir(root)
    with Client() as client:
        client.index()
        client.remember("Tax is rounded for each line of an invoice", files=[NOTED])
        for number in range(499):
            client.remember(
                f"Carrier {number} retries {number % 7} times", files=[f"src/carriers/{number}.py"]
            )
        client.search(QUESTION)


def main():
    cases = {
        "python -c pass": running(sys.executable, "-c", "pass"),
        "rlm search": running(RLM, "search", QUESTION),
        "prompt": hook("UserPromptSubmit", prompt=QUESTION),
        "file, with a note": hook("PostToolUse", tool_name="Edit", tool_input={"file_path": NOTED}),
        "file, nothing to say": hook(
            "PostToolUse", says=False, tool_name="Read", tool_input={"file_path": "README.md"}
        ),
        "stop": hook("Stop"),
        "start": hook("SessionStart"),
    }
    times = asyncio.run(median_ms(cases, rounds=9, warm_up=1))
    for name, ms in times.items():
        against = "python -c pass" if name in ("python -c pass", "file, nothing to say") else "rlm search"
        print(f"{name:22}{ms:6.0f} ms  {ms / times[against]:5.2f} x {against}")


if __name__ == "__main__":
    model = model_folder()
    stay_on_loopback()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(RLM_HOME=f"{folder}/home", RLM_EMBEDDINGS=str(model))
        fill(Path(folder, "shop"))
        main()
