"""What a hook leaves to a process that nobody waits for."""

import os
from contextlib import closing
from pathlib import Path

from filelock import FileLock, Timeout

from rlm_core.hooks.handlers import Project
from rlm_core.hooks.invocation import Invocation
from rlm_core.hooks.state import digest, state_folder
from rlm_core.scanner.disk import Disk
from rlm_core.scanner.index_run import Options, index_folder
from rlm_core.scanner.tree_diff import tree_id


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
    lock = FileLock(state_folder() / f"index-{digest(str(root))}.lock", timeout=0)
    try:
        with lock:
            index_folder(project.backend.call, Disk(), folder, None, options, None)
    except Timeout:
        # Another conversation's hook is at it.
        return
