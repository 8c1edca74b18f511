"""Brings a project's documents in line with a checkout. Only the files that changed are sent."""

import re
from collections.abc import Iterator
from contextlib import suppress

from rlm_core import limits, markdown
from rlm_core.batches import batched, packed
from rlm_core.errors import NotFound
from rlm_core.memory.documents import DocumentFile
from rlm_core.redaction import redact_source
from rlm_core.scanner import history
from rlm_core.scanner.branch_status import BranchStatus
from rlm_core.scanner.disk import Call
from rlm_core.scanner.documents.decision_records import as_markdown, may_be_record, read_records
from rlm_core.scanner.documents.rules_files import is_rules_file, read_rules
from rlm_core.scanner.file_text import Skipped, read_bytes, source_text
from rlm_core.scanner.tree_diff import TreeDiff, tree_id
from rlm_core.scanner.walk import Walk
from rlm_core.text import Json, json_bytes

_BATCH_FILES = 50
# What lies there is some test's input, not the team's word.
_FIXTURES = re.compile(r"(?:^|/)(?:_*fixtures_*|test[_-]?data|(?:integration|e2e)-tests)/", re.IGNORECASE)


def sync_documents(call: Call, project_id: str, diff: TreeDiff, branch: BranchStatus, options: Json) -> Json:
    """Returns the report's `documents`. `options` are kept for the next run, and their `documents` holds
    until one changes it."""
    tree = tree_id(diff.checkout)
    target: Json = {
        "project_id": project_id,
        "tree": tree,
        "former_trees": sorted(diff.own_trees({}) - {"", tree}),
    }
    try:
        state = call("get_documents", target)
    except NotFound:
        # An older endpoint lacks the operation.
        return {}
    before = state["options"] or {}
    enabled = before.get("documents", True) if options["documents"] is None else options["documents"]
    # Indexing one folder again doesn't narrow what hooks keep up to date.
    if before and options["folder"] != before["folder"] and options["folder"].startswith(before["folder"]):
        options = before
    if (options := options | {"documents": enabled}) != before:
        call("put_documents", target | {"options": options})
    known = state["files"]
    # Another branch's text is not yet the team's, but it is better than none on a first run.
    if enabled and (branch.is_outdated or (known and not branch.on_default_branch)):
        return {}
    found = read_documents(diff) if enabled else []
    changed = [file.model_dump() for file in found if known.get(file.path) != file.hash]
    for batch in packed(changed, _BATCH_FILES, json_bytes, limits.MIB):
        call("put_documents", target | {"files": batch})
    missing = sorted(known.keys() - {file.path for file in found})
    removed = list(_looked_for(missing, diff)) if enabled and missing else missing
    for paths in batched(removed, _BATCH_FILES):
        call("put_documents", target | {"removed": paths})
    types = [section.memory_type for file in found for section in file.sections]
    counts = {"decisions": types.count("decision"), "rules": types.count("convention")}
    return {"enabled": enabled, **counts, "files_sent": len(changed), "files_removed": len(removed)}


def describe_documents(report: Json) -> str:
    """A sentence for the index report, or nothing."""
    if report and not report["enabled"]:
        return "Decision records and rules files are not sent. `rlm index --documents` sends them."
    counts = {"decision record": report.get("decisions"), "rule": report.get("rules")}
    if said := [f"{count:,} {name}{'s' * (count > 1)}" for name, count in counts.items() if count]:
        return (
            f"Read {' and '.join(said)}. The text is sent to the store, with secrets redacted; "
            "`rlm index --no-documents` takes it back and turns this off."
        )
    return ""


def read_documents(diff: TreeDiff) -> list[DocumentFile]:
    records: dict[str, markdown.Markdown] = {}
    rules: dict[str, markdown.Markdown] = {}
    for path in diff.hashes:
        if ((is_rule := is_rules_file(path)) or may_be_record(path)) and not _FIXTURES.search(path):
            with suppress(Skipped):
                text = redact_source(source_text(path, read_bytes(diff.found.files[path])))
                (rules if is_rule else records)[path] = markdown.parse(as_markdown(path, text))
    return [*read_records(records, diff.hashes), *read_rules(rules, diff.checkout.root)]


def _looked_for(paths: list[str], diff: TreeDiff) -> Iterator[str]:
    """Those that this scan would have found."""
    left_out = Walk(skipped=dict.fromkeys(history.left_out(diff.checkout), "left out"))
    for path in paths:
        unseen = diff.truncated or diff.found.why_skipped(path) == "unreadable" or left_out.why_skipped(path)
        if path in diff.hashes or (diff.scope.covers(path) and not unseen):
            yield path
