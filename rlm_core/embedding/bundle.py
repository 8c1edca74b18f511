"""Puts the default model in a folder, for a build: python -m rlm_core.embedding.bundle FOLDER"""

import shutil
import sys
from pathlib import Path

from rlm_core.embedding.model_files import DEFAULT_MODEL, download, in_cache
from rlm_core.errors import RlmError


def bundle(folder: Path) -> None:
    """The folder appears whole, since another build may be looking for it."""
    draft = folder.with_name(f"{folder.name}.part")
    draft.mkdir(parents=True, exist_ok=True)
    for file in in_cache(DEFAULT_MODEL) or download(DEFAULT_MODEL):
        shutil.copyfile(file, draft / file.name)
    shutil.rmtree(folder, ignore_errors=True)
    draft.rename(folder)


if __name__ == "__main__":
    try:
        bundle(Path(sys.argv[1]))
    except RlmError as error:
        sys.exit(f"{error.problem} The build needs to reach the Hugging Face hub.")
