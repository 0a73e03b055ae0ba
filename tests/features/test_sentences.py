"""`--embed`, on the real all-MiniLM-L6-v2, which the first run downloads."""

import importlib.util
import itertools
import selectors
import shutil
import socket

import huggingface_hub
import numpy as np
import pandas as pd
import pytest
from text_samples import fit, predict, run

from sslm import AutoClassifier
from sslm.features import DEFAULT_ENCODER, sentences
from sslm.features.sentences import SentenceEncoder

ANIMALS = ["dog", "horse", "cat", "rabbit", "sheep", "goat", "donkey", "puppy"]
VEHICLES = ["car", "bus", "truck", "van", "tram", "taxi", "jeep", "motorbike"]
FRAMES = ["we saw a {} today", "that {} is mine", "look at this {}"]


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(sentences, "user_cache_path", lambda name: tmp_path / "cache")


@pytest.fixture
def data(tmp_path):
    nouns = list(itertools.chain(*zip(ANIMALS, VEHICLES, strict=True)))
    table = pd.DataFrame({"message": [frame.format(noun) for frame in FRAMES for noun in nouns]})
    table["label"] = pd.Series(["animal", "vehicle"] * 2)
    table.to_csv(tmp_path / "t.csv", index=False)
    return tmp_path / "t.csv"


def test_vectors_are_cached_and_do_not_depend_on_their_company(monkeypatch):
    encoder, reports = SentenceEncoder.named(DEFAULT_ENCODER), []
    texts = ["A man is eating food.", "Someone has a meal.", "Stocks fell sharply.", "", "word " * 9999]
    vectors = encoder.vectors(texts, reports.append)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), [1, 1, 1, 0, 1], atol=1e-5)
    assert vectors[0] @ vectors[1] > 0.4 > 0.2 > vectors[0] @ vectors[2]
    assert reports[-1].endswith("#] 4 of 4")
    network = sentences._network(sentences._folder(DEFAULT_ENCODER, download=False))
    np.testing.assert_allclose(next(network.batches(texts[1:2]))[1][0], vectors[1], atol=1e-5)
    monkeypatch.setattr(sentences._Network, "_run", None)
    np.testing.assert_array_equal(encoder.vectors(texts, reports.append), vectors)


def test_it_knows_words_that_no_label_holds(data):
    fit(data, "--embed")
    found = predict(data)
    assert (found["prediction"] == ["animal", "vehicle"] * 24).mean() > 0.9
    table = pd.read_csv(data)
    model = AutoClassifier(embed=True).fit(table[["message"]], table["label"])
    np.testing.assert_allclose(found["score"], model.predict_proba(table[["message"]]).max(axis=1), atol=1e-5)


def test_a_model_takes_its_own_encoder_from_anywhere_and_refuses_another(data, tmp_path):
    source, folder = sentences._folder(DEFAULT_ENCODER, download=True), tmp_path / "encoder"
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("*quantized*"))
    fit(data, "--embed", folder)
    expected, model = predict(data), data.with_suffix(".sslm")
    other = folder.rename(tmp_path / "other")
    assert "--embed" in run("predict", model, data, status=2).output
    pd.testing.assert_frame_equal(predict(data, "--embed", DEFAULT_ENCODER), expected)
    (other / "tokenizer.json").write_text((source / "tokenizer.json").read_text("utf-8") + " ", "utf-8")
    assert "holds another" in run("predict", model, data, "--embed", other, status=2).output


def test_predicting_downloads_nothing_unasked(data, monkeypatch):
    fit(data, "--embed")
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", None)
    output = run("predict", data.with_suffix(".sslm"), data, status=2).output
    assert f"Pass --embed {DEFAULT_ENCODER} to download" in output


def test_what_stands_in_the_way_is_named_with_its_remedy(data, tmp_path, monkeypatch):
    def unreachable(*arguments, **keywords):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "snapshot_download", unreachable)
    assert "Check the name and the connection" in fit(data, "--embed", "some/model", status=2).output
    assert "lacks model.onnx" in fit(data, "--embed", tmp_path, status=2).output
    assert "needs a column of text" in fit(data, "--embed", "--categorical", "message", status=2).output
    find_spec = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: name != "onnxruntime" and find_spec(name))
    assert "pip install '.[text]'" in fit(data, "--embed", status=2).output


def test_a_mirrors_timeout_of_decades_does_not_stop_a_download(tmp_path, monkeypatch):
    def download(*arguments, **keywords):
        """Waits as the hub's HTTP library does, on a socket that is ready."""
        ours, theirs = socket.socketpair()
        with ours, theirs, selectors.DefaultSelector() as selector:
            selector.register(ours, selectors.EVENT_WRITE)
            selector.select(huggingface_hub.constants.HF_HUB_ETAG_TIMEOUT)
        return tmp_path

    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    assert sentences._folder("some/model", download=True) == tmp_path
