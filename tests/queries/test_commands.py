import json
import os
import subprocess

import pytest

from tests.support.agent import RLM
from tests.support.model_server import code, steps

TWO_STEPS = steps(
    "Ask.\n" + code("said = rlm('Colour?', PROMPT)\nprint(said)"), code("cite(0, 3); FINAL = said")
)


def test_store_exec_list_and_delete(cli):
    handle = cli("store", "--name", "poem", input="red\r\nblue\r\n").stdout.strip()
    assert cli("store", "red\nblue\n").stdout.strip() == handle
    cli("exec", "lines = PROMPT.splitlines()", "--handle", handle)
    assert cli("exec", "-", input="lines").stdout == "['red', 'blue']\n"
    assert "ZeroDivisionError" in cli("exec", "1/0", exit_code=1).stderr
    assert cli("contexts").stdout.split("\t")[:3] == [handle, "poem", "9"]
    cli("contexts", "--delete", handle)
    assert json.loads(cli("contexts", "--json").stdout) == {"contexts": []}


def test_a_file_is_read_the_same_under_an_ascii_locale(tmp_path):
    (tmp_path / "notes.txt").write_bytes("é🙂\r\n".encode("utf-16"))
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [*RLM, "exec", "PROMPT", "--file", tmp_path / "notes.txt", "--json"]
    assert json.loads(subprocess.check_output(command, env=env))["output"] == "'é🙂\\n'\n"


@pytest.mark.both_stores
def test_the_trajectory_is_shown_live_and_afterwards(model, cli):
    model.script = TWO_STEPS
    live = cli("query", "Which colour?", "--deep", "--trace", input="red roses")
    assert live.stdout == "ok\n"
    (job,) = json.loads(cli("jobs", "--json").stdout)["jobs"]
    for shown in (live.stderr, cli("jobs", job["job_id"]).stdout):
        places = [
            shown.index(part)
            for part in ("step 1: Ask.", "> said = rlm(", "call 1.1: Colour?", "| ok", "step 2")
        ]
        assert places == sorted(places)
    assert "[0:3] red" in live.stderr
    nodes = json.loads(cli("jobs", job["job_id"], "--json").stdout)["nodes"]
    assert [(node["id"], node["parent"], node["kind"]) for node in nodes] == [
        ("1", None, "step"),
        ("1.1", "1", "call"),
        ("2", None, "step"),
    ]
    assert nodes[0]["tokens"] + nodes[2]["tokens"] == job["usage"]["tokens"]
    assert cli("jobs", job["job_id"], "--follow").stdout == "ok\n"


def test_a_best_effort_answer_has_its_own_exit_code(model, cli):
    model.script = TWO_STEPS
    result = cli("query", "Which colour?", "--deep", "--max-calls", 2, input="red roses", exit_code=3)
    assert "best-effort" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["query", "Why?", "--deep", "--file", "notes.txt"], "Set RLM_MODEL"),
        (["query", "Why?", "--handle", "ctx_gone"], "store the text again"),
        (["query", "Why?", "--project", "nowhere"], "No project is known"),
        (["query", "Why?", "--file", "missing.txt"], "Check the path"),
        (["query", "Why?", "--file", "notes.txt", "--handle", "ctx_gone"], "Give one thing"),
        (["exec", "1", "--handle", "ctx_gone"], "store the text again"),
        (["store", "--file", "photo.png"], "isn't text"),
        (["store", "--file", "empty"], "no text files"),
        (["store", ""], "empty"),
        (["jobs", "job_gone"], "rlm jobs"),
    ],
)
def test_bad_input_gets_one_clear_line_and_leaves_nothing(cli, tmp_path, arguments, advice):
    (tmp_path / "cwd" / "notes.txt").write_text("some notes")
    (tmp_path / "cwd" / "photo.png").write_bytes(b"\x89PNG\0\0\0\x01" + bytes(range(256)))
    (tmp_path / "cwd" / "empty").mkdir()
    (line,) = cli(*arguments, exit_code=1).stderr.splitlines()
    assert advice in line
    assert cli("contexts").stdout == cli("jobs").stdout == ""


def test_with_the_sandbox_off_no_job_is_made(cli, monkeypatch):
    monkeypatch.setenv("RLM_SANDBOX", "off")
    assert "RLM_SANDBOX" in cli("exec", "1", exit_code=1).stderr
    assert cli("jobs").stdout == ""


def test_a_deep_query_on_an_unknown_handle_calls_no_model(model, cli):
    (line,) = cli("query", "Why?", "--deep", "--handle", "ctx_gone", exit_code=1).stderr.splitlines()
    assert ("store the text again" in line, model.calls) == (True, [])


def test_a_refused_query_keeps_a_text_that_was_stored_before(cli):
    handle = cli("store", "some notes").stdout.strip()
    cli("query", "Why?", "--deep", input="some notes", exit_code=1)
    assert handle in cli("contexts").stdout
