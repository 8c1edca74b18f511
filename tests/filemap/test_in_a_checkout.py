"""An agent whose server was started in its checkout, and which calls tools as loosely as models do."""

import pytest

LOGIN = "src/auth/login.py"


@pytest.fixture(autouse=True)
def in_the_checkout(tree, monkeypatch):
    tree.publish()
    monkeypatch.chdir(tree.root / "src")


@pytest.mark.parametrize("where", [{}, {"remote_url": "https://git.example.test/team/shop"}])
def test_no_tool_needs_the_projects_name(agent, tree, where):
    agent("rlm_index_codebase", directory_path=str(tree.root))
    agent(
        "rlm_smart_memory", user_prompt="Throttle", changes_context="Slower", files_modified=[LOGIN], **where
    )
    agent("rlm_create_memory", user_prompt="Audit", changes_summary="Logged", files_modified=[LOGIN], **where)
    agent("rlm_manage_sitemap", operations=[{"action": "delete", "file_path": "README.md"}], **where)

    [hit] = agent("rlm_query", user_request="throttle", **where)["relevant_files"]
    assert (hit["path"], hit["recent_changes"]) == (LOGIN, ["Slower", "Logged"])
    assert agent("rlm_find_files_by_intent", user_prompt="audit", **where)["total"] == 1
    assert agent("rlm_recall_memory", keywords=["audit"], **where)["total"] == 1
    assert agent("rlm_status", **where)["file_count"] == 4
    assert agent("rlm_verify_index", **where)["compared_with"] == str(tree.root)


def test_a_project_for_another_repository_does_not_take_this_checkout(agent, tree, new_tree):
    other = new_tree("workshop", {"bench.py": "vice = 1\n"})
    other.publish("git@git.example.test:team/workshop.git")
    agent("rlm_init", project_name="workshop")
    theirs = agent("rlm_index_codebase", project_name="workshop", directory_path=str(other.root))

    assert "No project is known" in agent.error("rlm_init", project_name="proj_0123456789abcdef")
    ours = agent("rlm_init", project_name="store", working_directory=str(tree.root))
    assert ours["project_id"] != theirs["project_id"]


def test_the_first_project_named_after_a_checkout_is_that_checkouts(agent):
    first, second = (agent("rlm_init", project_name=name) for name in ("my shop", "shop notes"))

    assert agent("remember_fact", title="A", summary="B")["project_id"] == first["project_id"]
    assert second["working_directory"] is None


def test_an_id_is_taken_under_the_name_that_it_was_given(agent):
    memory_id = agent("remember_fact", title="A", summary="B")["memory_id"]
    summary_id = agent("upsert_task_summary", title="C", summary="D")["summary_id"]

    assert agent("update_memory", memory_id=memory_id, title="E")["version"] == 2
    assert agent("get_memory_detail", summary_id=summary_id)["memory"]["title"] == "C"
    assert "two memories" in agent.error("forget_memory", memory_id=memory_id, summary_id=summary_id)
    assert agent("forget_memory", id=None, memory_id=memory_id, summary_id="")["memory_id"] == memory_id
    assert "Did you mean 'project_name'" in agent.error("rlm_status", project="shop")


def test_slips_with_paths_are_pointed_out(agent, tree):
    saved = agent("remember_fact", title="A", summary="B", files=[LOGIN, "src/auth", "src/auth/logn.py"])

    assert saved["warning"].endswith("no file: src/auth/logn.py")
    assert "warning" not in agent("update_memory", id=saved["memory_id"], files=[LOGIN])
    assert "rlm store --file" in agent("rlm_store_context", context=str(tree.root / LOGIN))["warning"]
    assert "warning" not in agent("rlm_store_context", context="/health returns 200")


def test_without_a_model_a_question_about_a_project_gets_its_best_matches(indexed):
    note = indexed.note("Tax is rounded down")

    first, second, *_ = indexed("rlm_query", question="How is tax rounded?")["answer"].splitlines()

    assert first == f"{note}: Tax is rounded down"
    assert second.startswith("src/billing/invoice.py: Totals an order")


def test_a_name_given_as_an_id_is_told_where_it_goes(indexed, agent):
    assert "Pass it as project_name" in agent.error("rlm_query", project_id="shop", user_request="tax")


def test_a_question_is_about_a_project_however_that_is_named(indexed, agent, tree):
    note = indexed.note("Tax is rounded down")
    ways = {
        "project_id": indexed("rlm_status")["project_id"],
        "workspace_path": str(tree.root),
        "remote_url": "https://git.example.test/team/shop",
    }

    for name, value in ways.items():
        assert agent("rlm_query", question="How is tax rounded?", **{name: value})["answer"].startswith(note)
    assert "Say what to ask about" in agent.error("rlm_query", question="How is tax rounded?", context="")


def test_the_map_is_verified_against_the_folder_that_was_given(indexed, agent, tree, tmp_path):
    tree.git("worktree", "add", tmp_path / "feature")

    report = agent("rlm_verify_index", workspace_path=str(tmp_path / "feature"))

    assert report["compared_with"] == str(tmp_path / "feature")


def test_the_status_of_a_renamed_repository_says_how_to_rejoin_it(indexed, agent, tree):
    tree.git("remote", "set-url", "origin", "git@git.example.test:team/store.git")

    assert "rlm project alias" in agent("rlm_status", workspace_path=str(tree.root / "tests"))["message"]


def test_records_of_work_point_out_a_missing_file_unless_it_was_deleted(indexed):
    slip = "src/auth/logn.py"
    created = indexed("rlm_create_memory", user_prompt="A", changes_summary="B", files_modified=[LOGIN, slip])

    assert f"no file: {slip}" in created["warning"]
    assert f"no file: {slip}" in indexed.work("Throttle", LOGIN, slip)["warning"]
    assert "warning" not in indexed.work("Tidy", "src/old.py", change_type="deleted")
