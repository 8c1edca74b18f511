"""A large team's costs, counted in the requests that each call to the storage port is on AWS."""

import math
from collections import Counter

import pytest

from rlm_core.access.caller import Caller
from rlm_core.client.local import LocalBackend
from rlm_core.storage.folder import FolderBlobs
from rlm_core.storage.sqlite import SqliteRecords

PROJECTS = 270


@pytest.fixture
def requests(monkeypatch):
    made = Counter()

    def count(kind, method, cost=lambda *_: 1):
        original = getattr(kind, method)

        def counted(self, first, *rest, **options):
            first = list(first) if method == "get_many" else first
            made[method] += cost(first)
            return original(self, first, *rest, **options)

        monkeypatch.setattr(kind, method, counted)

    count(SqliteRecords, "get_many", lambda keys: math.ceil(len(keys) / 100))
    for kind, method in [(SqliteRecords, "range"), (SqliteRecords, "commit"), (FolderBlobs, "open")]:
        count(kind, method)
    return made


def test_many_projects_are_listed_in_pages_and_searched_in_few_requests(agent, new_app, requests):
    teammate = LocalBackend(new_app(), Caller("frontend-dev"))

    def remember(number, title):
        note = {"remote_url": f"git.example/team/service-{number}", "title": title, "summary": "It is capped"}
        return teammate.call("remember_fact", note)["memory_id"]

    def search(query):
        return agent("search_memory_light", query=query, scope="global", limit=50)["results"]

    for number in range(PROJECTS):
        remember(number, "Retry budget")
    assert len(search("retry")) == 50
    news = {remember(number, "Rollout freeze") for number in (0, 269)}
    requests.clear()
    assert news <= {hit["id"] for hit in search("rollout freeze retry")}
    assert 0 < requests.total() <= 30

    requests.clear()
    pages = [agent("rlm_list_projects")]
    assert requests.total() <= 10
    while offset := pages[-1].get("next_offset"):
        pages.append(agent("rlm_list_projects", offset=offset))
    assert [page["total"] for page in pages] == [PROJECTS] * 3
    assert len({project["project_id"] for page in pages for project in page["projects"]}) == PROJECTS
    assert len(teammate.call("rlm_list_projects", {})["projects"]) == PROJECTS
