"""What `files` may name, and what a reply says of a path that names nothing."""

import pytest

SHOP = {"project_name": "shop"}
pytestmark = pytest.mark.both_stores


@pytest.fixture(autouse=True)
def mapped(agent, tmp_path):
    (tmp_path / "cwd/src/billing").mkdir(parents=True)
    (tmp_path / "cwd/src/billing/invoice.py").write_text("def total_due(): ...\n")
    (tmp_path / "cwd/src/views.js").write_text("function renderPage() {}\n")
    agent("rlm_index_codebase", **SHOP, directory_path=str(tmp_path / "cwd"))


@pytest.mark.parametrize("reads_disk", [True, False])
@pytest.mark.parametrize(
    "scope", ["src/billing", "src/billing/", "src/billing/**", "*.py", "src/**/*.{py,pyi}"]
)
def test_a_note_on_a_folder_or_glob_comes_with_its_files(new_agent, agent, tmp_path, scope, reads_disk):
    writer = new_agent(reads_disk=reads_disk)
    saved = writer("remember_fact", **SHOP, title="Cents", summary="Never floats", files=[scope])
    assert "warning" not in saved
    agent("rlm_index_codebase", **SHOP, directory_path=str(tmp_path / "cwd"))
    [note] = agent("rlm_query", **SHOP, user_request="total_due")["relevant_memories"]
    assert (note["id"], "stale" in note) == (saved["memory_id"], False)
    assert agent("rlm_query", **SHOP, user_request="renderPage")["relevant_memories"] == []


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("src/billing/invoices.py", "(did you mean src/billing/invoice.py?)"),
        ("billing/invoice.py", "(did you mean src/billing/invoice.py?)"),
        ("*.rs", "*.rs"),
    ],
)
def test_a_path_that_the_map_lacks_gets_a_warning_with_no_disk(new_agent, path, said):
    remote = new_agent(reads_disk=False)
    assert said in remote("remember_fact", **SHOP, title="Cents", summary="Whole", files=[path])["warning"]
    created = [{"path": "src/new.py", "change_type": "created", "change_summary": "New"}]
    work = {"user_prompt": "Add it", "changes_context": "Added", "files_modified": created}
    assert "warning" not in remote("rlm_smart_memory", **SHOP, **work)
