"""A deep query from start to end: the loop's answer, with its evidence checked."""

from rlm_core import limits
from rlm_core.jobs.run import JobRun
from rlm_core.kernels.port import Launcher
from rlm_core.queries.loop import child_run, solve
from rlm_core.queries.texts import Text, quotes
from rlm_core.queries.trace import Node
from rlm_core.queries.tree import Tree
from rlm_core.text import Json


def deep_query(run: JobRun, launcher: Launcher, question: str, text: Text, max_depth: int) -> Json:
    tree = Tree(run, launcher, max_depth, child_run)
    outcome = solve(tree, question, text, 0, Node(run))
    result: Json = {"answer": outcome.answer, "ai_powered": True}
    notes = []
    if outcome.stop:
        result["stop_reason"] = outcome.stop.reason
        notes.append(f"This is a best-effort answer. {outcome.stop.message}")
    if tree.failures:
        notes.append(f"Sub-calls that failed: {len(tree.failures)}. The first: {tree.failures[0]}")
    real = [(start, end) for start, end in tree.citations if 0 <= start < min(end, text.chars)]
    if len(real) < len(tree.citations):
        notes.append(f"Citations dropped for pointing outside the text: {len(tree.citations) - len(real)}.")
    if not tree.looked_at_text:
        notes.append("The model never read the text, so this answer doesn't come from it.")
    # The later ones were made knowing more.
    spans = sorted(
        (start, min(end, start + limits.QUOTE_CHARS, text.chars)) for start, end in real[-limits.CITATIONS :]
    )
    quoted = zip(spans, quotes(text, spans), strict=True)
    evidence = [{"start": start, "end": end, "quote": quote} for (start, end), quote in quoted]
    return result | {"evidence": evidence, "notes": notes}
