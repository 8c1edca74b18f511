"""A team's first day on an endpoint. Any way of running the stack can be put through it."""

import json
import re
import subprocess
import threading
import time
from contextlib import closing

from rlm_core.client.remote import RemoteBackend
from tests.support.agent import over_stdio
from tests.support.http import over_http
from tests.support.model_server import code

_REPOSITORY = {
    "src/shop/sessions.py": "def sign_session_cookie(secret, session):\n    return hmac(secret, session)\n",
    "src/shop/cart.py": "def add_item(cart, item):\n    cart.append(item)\n",
    "README.md": "# Shop\n",
}
_EXPLORE = "FINAL = rlm('Which order failed?', next(x for x in PROMPT.splitlines() if 'failed' in x))"


class SlowModel:
    """A script whose sub-call lasts until the story lets it go."""

    def __init__(self):
        self.may_answer = threading.Event()

    def __call__(self, call):
        if call.in_loop:
            return code(_EXPLORE)
        if "Which order failed?" in call.text:
            self.may_answer.wait(110)
            return re.search(r"order \d+", call.last)[0]
        if '"points"' in call.text:
            sources = re.findall(r"mem_\w+", call.last)[:1]
            return json.dumps({"points": [{"text": "Cookies are signed with HMAC.", "sources": sources}]})
        files = [{"path": "src/shop/sessions.py", "reason": "signs cookies"}]
        return json.dumps({"files": files, "analysis": "The model looked.", "suggestions": []})


def tell(url, admin_token, fire_schedule, script, folder):
    with closing(RemoteBackend(url, admin_token)) as admin:
        tokens = [
            admin.call("create_token", {"member": name})["token"] for name in ("backend-dev", "frontend-dev")
        ]
    checkout = _repository(folder / "shop")
    bridge = over_stdio({"RLM_URL": url, "RLM_TOKEN": tokens[0]}, cwd=checkout)
    with bridge as first, over_http(url, tokens[1]) as second:
        print("Two members connected, through the bridge and directly:", len(second.tools()), "tools")
        _share(first, second, checkout)
        _find_by_meaning(second)
        _keep_a_personal_note(first, second)
        _outdate_a_note(first, second, checkout)
        _ask_deeply(second, script)
        _digest(second, fire_schedule)


def _repository(folder):
    for name, text in _REPOSITORY.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    _git(
        folder,
        "init -qb main",
        "remote add origin git@example.com:team/shop.git",
        "add .",
        "commit -qm Start",
    )
    return folder


def _git(folder, *commands):
    for command in commands:
        identity = ["-c", "user.name=backend-dev", "-c", "user.email=dev@example.com"]
        subprocess.run(["git", *identity, *command.split()], cwd=folder, check=True)


def _share(first, second, checkout):
    first("rlm_index_codebase", project_name="shop", directory_path=str(checkout))
    decision = {"title": "Sign cookies with HMAC", "summary": "SHA-256", "files": ["src/shop/sessions.py"]}
    first("remember_decision", workspace_path=str(checkout), **decision)
    files = second("rlm_query", project_name="shop", user_request="where are session cookies signed?")
    hits = second("search_memory_light", remote_url="https://example.com/team/shop", query="cookie signing")
    print(
        "The second member found:",
        files["relevant_files"][0]["path"],
        "and",
        repr(hits["results"][0]["title"]),
    )
    assert files["relevant_files"][0]["path"] == "src/shop/sessions.py"
    assert hits["results"][0]["title"] == decision["title"]


def _titles(agent, query):
    found = agent("search_memory_light", project_name="shop", query=query)
    # A search that can't go by meaning says so here.
    assert "message" not in found or not found["results"], found["message"]
    return [hit["title"] for hit in found["results"]]


def _find_by_meaning(agent):
    agent("remember_fact", project_name="shop", title="Prices are integers", summary="Amounts are in cents.")
    print("By meaning, with no word in common:", titles := _titles(agent, "how do we represent currency?"))
    assert titles[0] == "Prices are integers"


def _keep_a_personal_note(owner, other):
    note = {"title": "My sandbox database", "summary": "It listens on port 5544.", "visibility": "personal"}
    memory_id = owner("remember_fact", **note)["memory_id"]
    seen = [note["title"] in _titles(agent, "sandbox database port") for agent in (owner, other)]
    print("A personal note is found by its owner, and by the other member:", seen)
    assert seen == [True, False]
    assert "No memory" in other.error("get_memory_detail", id=memory_id)


def _outdate_a_note(author, other, checkout):
    note = {
        "title": "add_item appends",
        "summary": "add_item allows duplicates.",
        "files": ["src/shop/cart.py"],
    }
    memory_id = author("remember_fact", **note)["memory_id"]

    def mark_after(source):
        (checkout / "src/shop/cart.py").write_text(source)
        _git(checkout, "commit -qam Change")
        author("rlm_index_codebase", project_name="shop", directory_path=str(checkout))
        return other("get_memory_detail", id=memory_id)["memory"].get("stale")

    assert mark_after(_REPOSITORY["src/shop/cart.py"] + "\n\ndef clear(cart):\n    cart.clear()\n") is None
    print("Once its function changed:", mark := mark_after("def add_item(cart, item):\n    cart.add(item)\n"))
    assert "add_item" in mark


def _ask_deeply(agent, script):
    log = "".join(
        f"order {number} {'failed' if number == 41_999 else 'shipped'}\n" for number in range(50_000)
    )
    handle = agent("rlm_store_context", context=log)["handle"]
    started = time.monotonic()
    job = agent("rlm_deep_query", question="What went wrong?", handle=handle)
    print(f"After {time.monotonic() - started:.0f} s the deep query is {job['status']}: {job['job_id']}")
    assert job["status"] in ("queued", "running")
    script.may_answer.set()
    result = eventually(lambda: (reply := agent("rlm_job", job_id=job["job_id"])).get("answer") and reply)
    print("rlm_job:", result["status"], repr(result["answer"]), result["usage"])
    assert (result["status"], result["answer"]) == ("done", "order 41999")


def _digest(agent, fire_schedule):
    def digest():
        return agent("get_project_summary", project_name="shop").get("digest")

    print("Digest before the schedule:", before := digest())
    fire_schedule()
    print("Digest after it:", after := eventually(lambda: (now := digest()) != before and now))
    assert "Cookies are signed with HMAC." in str(after)


def finished(call, job):
    """The last word on a job, however slow the machine. `call` is a backend's."""
    while job["status"] in ("queued", "running"):
        job = call("rlm_job", {"job_id": job["job_id"]})
    return job


def eventually(look):
    deadline = time.monotonic() + 120
    while not (found := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.2)
    return found
