"""Where the model comes from, and what happens without it."""

import json
import threading

import numpy as np
import pytest

from infra.local.servers import Reply, serving
from rlm_core.embedding import loader, model_files
from rlm_core.embedding.loader import Embeddings
from rlm_core.errors import Unavailable
from rlm_core.settings import Settings
from tests.support.embeddings import embedding_server, model_folder
from tests.support.lambdas import deployed

NOTE, QUESTION = "Amounts are stored in cents", "how do we represent money?"


@pytest.fixture(params=["onnx", "litellm"])
def embedder(request, stack):
    settings = {"embeddings": str(model_folder())}
    if request.param == "litellm":
        settings = {
            "embeddings": "litellm:openai/scripted",
            "api_base": stack.enter_context(embedding_server()),
        }
    return Embeddings(Settings(**settings)).fetch()


def test_each_adapter_gives_a_unit_vector_for_each_text(embedder):
    texts = [NOTE, QUESTION, "Dogs are welcome", "😀 \x00", "long " * 300]
    vectors = embedder.embed(texts)
    assert np.linalg.norm(vectors, axis=1) == pytest.approx([1] * 5)
    assert vectors[0] @ vectors[1] > 0.3 > vectors[0] @ vectors[2]
    assert embedder.embed([QUESTION])[0] == pytest.approx(vectors[1])


def test_nothing_waits_for_the_download_and_nothing_written_meanwhile_is_lost(shop_with, monkeypatch):
    files, arrived = model_files.in_folder(str(model_folder())), threading.Event()
    monkeypatch.setattr(model_files, "in_cache", lambda name: None)
    monkeypatch.setattr(model_files, "download", lambda name, again: arrived.wait() and files)
    shop = shop_with(None)
    note = shop.remember(NOTE)
    assert shop.search("cents") == (
        [note],
        "Searched by words only. The embedding model is being downloaded.",
    )
    [downloader] = [thread for thread in threading.enumerate() if thread.name == "rlm-model-download"]
    arrived.set()
    downloader.join()
    assert shop.search(QUESTION) == ([note], "")


def test_a_hub_that_fails_is_named_and_tried_again_later(shop_with, monkeypatch):
    def refuse(*arguments, **options):
        raise ConnectionError

    files = model_files.in_folder(str(model_folder()))
    monkeypatch.setattr(model_files, "in_cache", lambda name: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    monkeypatch.setattr(loader, "_RETRY_SECONDS", 0)
    shop = shop_with(None)
    with pytest.raises(Unavailable, match="could not be downloaded"):
        shop.app.embeddings.fetch()
    note = shop.remember(NOTE)
    found, message = shop.search("cents")
    assert (found, "rlm doctor" in message) == ([note], True)
    for thread in threading.enumerate():
        if thread.name == "rlm-model-download":
            thread.join()
    monkeypatch.setattr(model_files, "in_cache", lambda name: files)
    assert shop.search(QUESTION) == ([note], "")


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [("model_quantized.onnx", b"\x08", "damaged"), ("tokenizer.json", b"{", "damaged"), ("", b"", "has no")],
)
def test_with_a_broken_folder_search_goes_by_words_and_says_so(shop_with, folder, name, content, said):
    (folder / name).write_bytes(content) if name else (folder / "tokenizer.json").unlink()
    shop = shop_with(folder)
    note = shop.remember(NOTE)
    found, message = shop.search("cents")
    assert found == [note]
    assert "words only" in message
    assert said in message


def test_the_doctor_downloads_a_damaged_model_again(cli, folder, monkeypatch):
    (folder / "model_quantized.onnx").write_bytes(b"")
    good = model_files.in_folder(str(model_folder()))
    monkeypatch.delenv("RLM_EMBEDDINGS")
    monkeypatch.setenv("RLM_SANDBOX", "off")
    monkeypatch.setattr(model_files, "in_cache", lambda name: model_files.in_folder(str(folder)))
    monkeypatch.setattr(model_files, "download", lambda name, again: good if again else None)
    assert "Search goes by meaning" in cli("doctor").stdout
    monkeypatch.setenv("RLM_EMBEDDINGS", str(folder))
    assert "is damaged" in cli("doctor", exit_code=1).stdout


def test_a_provider_that_refuses_fails_no_write(shop_with):
    refusal = json.dumps({"error": {"message": f"Bad key for {NOTE}"}}).encode()
    with serving(lambda request: Reply(401, refusal, {"connection": "close"})) as url:
        shop = shop_with("litellm:openai/scripted", api_base=url)
        note = shop.remember(NOTE)
        found, message = shop.search("cents")
    assert (found, "key" in message, NOTE in message) == ([note], True, False)


@pytest.mark.slow
def test_on_lambda_the_worker_calls_the_provider(aws_endpoint):
    shop = {"project_name": "shop"}
    with embedding_server() as url:
        parameters = {"Embeddings": "litellm:openai/scripted", "ApiBase": url}
        with deployed(aws_endpoint, parameters) as cloud, cloud.backend("backend-dev") as backend:
            cloud.put_keys({"OPENAI_API_KEY": "key-from-the-secret"})
            # A cold worker may take longer than the API function waits.
            cloud.stack.functions["WorkerFunction"].invoke(b'{"embed": ["warm"]}')
            backend.call("rlm_init", shop)
            saved = backend.call("remember_fact", shop | {"title": NOTE, "summary": NOTE})
            [hit] = backend.call("search_memory_light", shop | {"query": QUESTION})["results"]
            assert hit["id"] == saved["memory_id"]
            assert "cents" not in cloud.log.read_text()
