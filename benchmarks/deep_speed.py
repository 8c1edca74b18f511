"""Overhead and memory of a deep query, beside bare litellm and the `rlms` library. Linux only.

    uv venv /tmp/rlms && uv pip install -p /tmp/rlms rlms==0.1.3
    python -m benchmarks.deep_speed --rlms-python /tmp/rlms/bin/python

Each side is a warm process at its defaults, and the sides take turns. The model is scripted, on loopback.
"""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.loopback import stay_on_loopback
from tests.support.modal_stand_in import modal_stand_in
from tests.support.model_server import model_server

ROOT = Path(__file__).resolve().parent.parent
LATENCY_SECONDS = 0.2
SETTLE_SECONDS = 0.2
# How each side's code makes one call, makes a batch, names the text and gives its answer.
DIALECTS = {
    "product": {"one": "rlm", "batch": "rlm_batch", "text": "PROMPT", "finish": "FINAL = result"},
    "rlms": {
        "one": "llm_query",
        "batch": "llm_query_batched",
        "text": "context",
        "finish": "answer['content'] = str(result)\nanswer['ready'] = True",
    },
}
BATCH = "result = {batch}([f'SUB {{n}}' for n in range(64)]).count('ok')\n{finish}"
IN_TURN = "result = [{one}(f'SUB {{n}}') for n in range(50)].count('ok')\n{finish}"
NOTHING = "result = 0\n{finish}"
LENGTH = "result = len({text})\n{finish}"
# For each case: the model's cells, its latency for a sub-call, and the calls that those come to.
CASES = {
    "batch": ([BATCH], LATENCY_SECONDS, {"steps": 1, "calls": 64, "at_once": 64}),
    "empty": ([NOTHING], 0, {"steps": 1, "calls": 0, "at_once": 1}),
    "steps": ([*(f"print({n})" for n in range(20)), NOTHING], 0, {"steps": 21, "calls": 0, "at_once": 1}),
    "in turn": ([IN_TURN], 0, {"steps": 1, "calls": 50, "at_once": 1}),
}


@contextmanager
def side(name, python, model, env=()):
    """Yields a function that runs a case on this side, and checks its answer."""
    with tempfile.TemporaryDirectory() as home:
        env = os.environ | model.env | dict(env) | {"RLM_HOME": home}
        command = [python, "-m", "benchmarks.deep_sides", name]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, cwd=ROOT, env=env, **pipes) as process:

            def run(cells, latency, case, expected=None):
                model.script = script(DIALECTS.get(name), cells, latency)
                print(json.dumps(case), file=process.stdin, flush=True)
                result = json.loads(process.stdout.readline())
                assert result["answer"] == str(case["calls"] if expected is None else expected), result
                return result

            yield run


def script(dialect, cells, latency):
    numbers = itertools.count()

    def reply(call):
        if call.last.startswith("SUB "):
            time.sleep(latency)
            return "ok"
        return f"```repl\n{cells[next(numbers)].format(**dialect)}\n```" if dialect else "ok"

    return reply


def speed(model, pythons, rounds):
    with ExitStack() as stack:
        sides = {name: stack.enter_context(side(name, python, model)) for name, python in pythons.items()}
        times = {(name, case): [] for name in sides for case in CASES}
        for _, case, name in itertools.product(range(rounds + 1), CASES, sides):
            # What a side does after it has answered, such as starting its next kernel, is in nobody's time.
            time.sleep(SETTLE_SECONDS)
            times[name, case].append(sides[name](*CASES[case]))
    for field, title in (("seconds", "Time"), ("cpu_seconds", "The host's CPU time")):
        median = {key: statistics.median(it[field] for it in runs[1:]) for key, runs in times.items()}
        print_table(f"{title}, median of {rounds}", sides, median)


def print_table(title, sides, median):
    print(f"\n| {title} | 64 at 200 ms | x litellm | x ideal | Empty query | Step | Sub-call |")
    print("|---|---|---|---|---|---|---|")
    for name in sides:
        batch, empty = median[name, "batch"], median[name, "empty"]
        step, call = (median[name, "steps"] - empty) / 20, (median[name, "in turn"] - empty) / 50
        ratios = f"{batch / median['litellm', 'batch']:.2f} | {batch / LATENCY_SECONDS:.1f}"
        print(
            f"| {name} | {batch:.2f} s | {ratios} | "
            + " | ".join(f"{it * 1000:.1f} ms" for it in (empty, step, call))
            + " |"
        )


def binding(model, name, python, megabytes, env=()):
    line = b"2026-01-01T00:00:00Z INFO request served in 12 ms\n"
    with tempfile.NamedTemporaryFile() as file, side(name, python, model, env) as run:
        for _ in range(megabytes):
            file.write(line * (10**6 // len(line)))
        file.flush()
        run(*CASES["empty"])
        result = run([LENGTH], 0, {"path": file.name}, expected=file.tell())
    label = f"{name} on {dict(env).get('RLM_SANDBOX', 'its default kernel')}"
    print(f"| {label} | {megabytes} MB | {result['grew_mib']:.0f} MiB | {result['seconds']:.1f} s |")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rlms-python", help="a Python that has rlms installed")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--only", choices=["speed", "memory"])
    options = parser.parse_args()
    stay_on_loopback()
    pythons = {"product": sys.executable} | ({"rlms": options.rlms_python} if options.rlms_python else {})
    with model_server() as model:
        model.keep_alive = True
        if options.only != "memory":
            speed(model, {"litellm": sys.executable} | pythons, options.rounds)
        if options.only != "speed":
            print(
                "\n| From a file to the answer | Text | The host's peak grew by | Time |\n|---|---|---|---|"
            )
            for name, python in pythons.items():
                binding(model, name, python, 100)
            with modal_stand_in() as modal:
                binding(model, "product", sys.executable, 500, modal.env | {"RLM_SANDBOX": "modal"})


if __name__ == "__main__":
    main()
