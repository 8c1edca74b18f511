"""Where in a file, and where in a repository, a request leads."""

import pytest

from rlm_core.access.caller import Caller
from rlm_core.client.local import LocalBackend
from rlm_core.scanner.extract import scan_each


def function(name, body="pass", lines=30):
    return f"def {name}():\n    {body}\n" + "    step()\n" * (lines - 2)


FILLER = [function(f"other_{number}") for number in range(12)]


@pytest.mark.both_stores
def test_a_hit_gives_the_lines_of_its_symbol_and_of_the_passage_that_has_the_words(shop, tree):
    parts = [*FILLER[:2], "@audited\n" + function("refund_order", lines=29), *FILLER[2:]]
    tree.write({"src/big.py": "".join([*parts, function("last", 'fail("The voucher has expired")')])})
    shop.index()

    assert shop.hits("refund")[0]["lines"] == "61-90"
    assert shop.hits("voucher expired")[0]["lines"] == "391-420"
    assert shop.hits("refund when the voucher has expired")[0]["lines"] == "61-90,391-420"


def test_words_that_meet_in_one_function_outrank_the_same_words_apart(shop, tree):
    def file(first, last):
        return "".join([function("first", first), *FILLER, function("last", last)])

    tree.write({"a.py": file("voucher, x", "expired, y"), "b.py": file("voucher, expired", "x, y")})
    shop.index()

    assert shop.find("voucher expired") == ["b.py", "a.py"]


def test_a_file_that_the_best_match_calls_outranks_its_equal(shop, tree):
    tree.write(
        {
            "checkout.py": function("checkout", "wrong, voucher, round_up()"),
            "a.py": function("round_off", "voucher"),
            "b.py": function("round_up", "voucher"),
        }
    )
    shop.index()

    assert shop.find("checkout with a voucher") == ["checkout.py", "b.py", "a.py"]


@pytest.mark.parametrize("package", ["admin", "store"])
def test_the_package_that_the_agent_works_in_comes_first(agent, new_agent, tree, monkeypatch, package):
    for name in ("admin", "store"):
        files = {"package.json": "{}", "src/session.ts": "export function renewSession() {}"}
        tree.write({f"apps/{name}/{path}": text for path, text in files.items()})
    tree.publish()
    agent("rlm_index_codebase", directory_path=str(tree.root))
    tree.git("worktree", "add", tree.root.with_name("feature"))
    inside = f"apps/{package}/src"

    def best(asker, request="renew the session", **place):
        return asker("rlm_query", user_request=request, **place)["relevant_files"][0]["path"]

    monkeypatch.chdir(tree.root.with_name("feature") / inside)
    assert best(agent) == f"{inside}/session.ts"
    assert best(agent, "total with tax") == "src/billing/invoice.py"
    place = {"git_root": str(tree.root), "workspace_path": str(tree.root / inside)}
    assert best(new_agent("backend-dev", reads_disk=False), **place) == f"{inside}/session.ts"


def test_a_scan_of_the_first_format_is_searchable_and_the_next_scan_upgrades_it(shop, tree, app):
    path = "src/billing/invoice.py"
    call = LocalBackend(app, Caller("backend-dev")).call
    call("begin_scan", {"project_name": "shop"})
    [scan] = scan_each([(path, str(tree.root / path))], ())
    old = {name: scan[name] for name in ("path", "hash", "description", "keywords", "words")}
    old |= {"component_type": "module", "feature_area": "billing", "commits": []}
    batch = {"scanner": 1, "tree": "t", "on_default_branch": True, "format": 1, "project_name": "shop"}
    call("put_scan", batch | {"files": [old | {"symbols": [["total_with_tax", 4]]}]})
    note = shop.note("Tax is a fifth", path)
    [hit] = shop.hits("total with tax")
    assert (hit["symbols"], hit.get("lines")) == (["total_with_tax:4"], None)

    assert shop.index()["changes"]["updated"] == 1

    assert shop.hits("total with tax")[0]["lines"] == "1-5"
    assert "stale" not in shop.memory(note)
