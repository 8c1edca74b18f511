"""Where a model's two files are: in a folder, or in the Hugging Face cache."""

from pathlib import Path
from typing import NamedTuple

from rlm_core.errors import NotConfigured, Unavailable

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
# So that every machine of a team makes the same vectors.
_REVISIONS = {DEFAULT_MODEL: "751bff37182d3f1213fa05d7196b954e230abad9"}
# The first that exists is used.
_NETWORKS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model_quantized.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"


class ModelFiles(NamedTuple):
    network: Path
    tokenizer: Path


def is_folder(source: str) -> bool:
    """A hub's names look like relative paths, and the current folder is someone's repository."""
    return source.startswith(("~/", "~\\")) or Path(source).is_absolute()


def in_folder(folder: str) -> ModelFiles:
    if files := _files_in(Path(folder).expanduser()):
        return files
    raise NotConfigured(
        f"The folder {folder} has no embedding model.", f"It needs {_TOKENIZER} and model.onnx."
    )


def in_cache(name: str) -> ModelFiles | None:
    """Reads the disk only."""
    from huggingface_hub import try_to_load_from_cache

    found = try_to_load_from_cache(name, _TOKENIZER, revision=_REVISIONS.get(name))
    return _files_in(Path(found).parent) if isinstance(found, str) else None


def download(name: str, *, again: bool = False) -> ModelFiles:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError
    from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

    def fetch(file: str) -> Path:
        return Path(hf_hub_download(name, file, revision=_REVISIONS.get(name), force_download=again))

    try:
        with disable_progress_bars():
            tokenizer = fetch(_TOKENIZER)
            for network in _NETWORKS:
                try:
                    return ModelFiles(fetch(network), tokenizer)
                except RemoteEntryNotFoundError:
                    continue
    # Its errors have no common base: they come from the hub, the HTTP client and the disk.
    except Exception as error:
        raise Unavailable(
            f"The embedding model {name} could not be downloaded ({type(error).__name__}).",
            "Check the network and run `rlm doctor`, or set RLM_EMBEDDINGS to a folder that holds it.",
        ) from None
    raise NotConfigured(f"{name} has no ONNX model.", "Set RLM_EMBEDDINGS to one that has.")


def _files_in(folder: Path) -> ModelFiles | None:
    network = next((folder / name for name in _NETWORKS if (folder / name).is_file()), None)
    return ModelFiles(network, folder / _TOKENIZER) if network and (folder / _TOKENIZER).is_file() else None
