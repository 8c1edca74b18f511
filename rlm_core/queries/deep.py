"""A deep query from start to end: the loop's answer, with its evidence checked."""

from rlm_core.jobs.run import JobRun
from rlm_core.kernels.port import Launcher
from rlm_core.queries.loop import child_run, solve
from rlm_core.queries.texts import Text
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
    if tree.refused_batch:
        notes.append(f"The answer may rest on only part of the text. {tree.refused_batch}")
    if not tree.looked_at_text:
        notes.append("The model never read the text with code, so it saw only a short preview.")
    evidence, dropped = tree.citations.checked(text)
    return result | {"evidence": evidence, "notes": notes + dropped}
