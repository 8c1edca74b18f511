"""What a hook leaves to a process that nobody waits for."""

import os
from contextlib import closing
from pathlib import Path

from filelock import FileLock, Timeout

from rlm_core.hooks.handlers import Project
from rlm_core.hooks.invocation import Invocation
from rlm_core.hooks.state import short_hash, state_folder
from rlm_core.scanner import history
from rlm_core.scanner.checkout import LocalCheckout
from rlm_core.scanner.disk import Disk
from rlm_core.scanner.index_run import Options, index_folder
from rlm_core.scanner.tree_diff import tree_id
from rlm_core.scanner.walk import Scope, walk


def run_task(task: str, client: str, folder: Path, invocation: Invocation) -> None:
    if hasattr(os, "nice"):
        os.nice(10)
    project = Project(client, folder, invocation)
    with closing(project.backend):
        if task == "index":
            _catch_up(project)
        else:
            project.noted_files()


def _catch_up(project: Project) -> None:
    """Repeats the last `rlm index`. It maps nothing that nobody has asked to have mapped."""
    root = project.checkout.root
    if not (kept := project.ask("get_documents", tree=tree_id(project.checkout))["options"]):
        return
    options = Options(tuple(kept["include"]), tuple(kept["exclude"]), kept["max_files"])
    if not (folder := (root / kept["folder"]).resolve()).is_relative_to(root) or not folder.is_dir():
        return
    is_plain = folder == root and not (options.include or options.exclude)
    if not is_plain and _reaches_ignored_files(
        project.checkout, Scope(root, folder, options.include, options.exclude)
    ):
        return
    lock = FileLock(state_folder() / f"index-{short_hash(str(root))}.lock", timeout=0)
    try:
        with lock:
            index_folder(project.backend.call, Disk(), folder, None, options, None)
    except Timeout:
        # Another conversation's hook is at it.
        return


def _reaches_ignored_files(checkout: LocalCheckout, scope: Scope) -> bool:
    """Any writer can set the options, and only this machine's user may ask for what git ignores on it."""
    rules = history.ignore_files(checkout)
    beyond_the_usual = (
        walk(scope, rules).files.keys() - walk(Scope(scope.root, scope.root), rules).files.keys()
    )
    return bool(beyond_the_usual - history.tracked_paths(scope.root))
