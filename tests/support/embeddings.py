"""The real embedding model, for the tests that are about it. The others run with RLM_EMBEDDINGS=off."""

from functools import cache

from rlm_core.embedding import model_files
from rlm_core.settings import DEFAULT_EMBEDDINGS


@cache
def model_folder():
    """Downloaded once, into the Hugging Face cache."""
    files = model_files.in_cache(DEFAULT_EMBEDDINGS) or model_files.download(DEFAULT_EMBEDDINGS)
    return files.tokenizer.parent


def use_real_model(monkeypatch):
    """For apps and processes that start after this call."""
    monkeypatch.setenv("RLM_EMBEDDINGS", str(model_folder()))
