"""Turns texts into vectors with a pretrained sentence encoder, on ONNX Runtime.

Only a model's weights and its tokenizer's tables are read, so none of its own code is run.
"""

import contextlib
import functools
import hashlib
import importlib.util
import itertools
import json
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from platformdirs import user_cache_path

from sslm.errors import InputError
from sslm.features import DEFAULT_ENCODER

type Vectors = NDArray[np.float32]

_WEIGHTS = ("onnx/model.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_POOLING = "1_Pooling/config.json"
_MOST_TOKENS = 256
"""The length that small encoders are made for. A longer text is cut."""
_MOST_CHARACTERS = 20 * _MOST_TOKENS
_TOKENS_A_BATCH = 512
_TEXTS_A_CHUNK = 2000
"""The cache is written after each chunk, so an interrupted run loses little."""
_LONGEST_TIMEOUT = 24 * 3600
"""In seconds. Some mirrors of the hub have users set decades, on which its HTTP library overflows."""
_BAR_WIDTH = 20


@dataclass(frozen=True)
class SentenceEncoder:
    """Which encoder a model needs. The encoder itself is not stored."""

    name: str
    """A name on the Hugging Face hub, or a folder."""
    checksum: str

    @classmethod
    def named(cls, name: str) -> SentenceEncoder:
        """The encoder that a user asks for. It is downloaded if this machine lacks it."""
        name = str(Path(name).resolve()) if Path(name).is_dir() else name
        return cls(name, _network(_folder(name, download=True)).checksum)

    def located(self, name: str | None = None) -> SentenceEncoder:
        """This very encoder, from its own place or from `name`. Only `name` is ever downloaded."""
        if name:
            found = self.named(name)
        else:
            found = SentenceEncoder(self.name, _network(_folder(self.name, download=False)).checksum)
        if found.checksum != self.checksum:
            raise InputError(
                f"The model was fitted with the encoder {self.name} (checksum {self.checksum[:12]}), but "
                f"{found.name} holds another ({found.checksum[:12]}). Name the right one with --embed, or "
                "fit again.",
                option="embed",
            )
        return found

    def vectors(self, texts: Sequence[str], progress: Callable[[str], None]) -> Vectors:
        """A vector of length 1 for each text, and zeros for an empty one."""
        network = _network(_folder(self.located().name, download=False))
        vectors = np.zeros((len(texts), network.width), np.float32)
        with _Cache(self.checksum) as cache:
            new = []
            for at, text in enumerate(texts):
                if (known := cache.get(text)) is not None:
                    vectors[at] = known
                elif text:
                    new.append(at)
            done = 0
            for start in range(0, len(new), _TEXTS_A_CHUNK):
                chunk = np.array(new[start : start + _TEXTS_A_CHUNK])
                for positions, batch in network.batches([texts[at] for at in chunk]):
                    vectors[chunk[positions]] = batch
                    done += len(batch)
                    progress(f"Embedding texts {_bar(done / len(new))} {done:,} of {len(new):,}")
                cache.add([texts[at] for at in chunk], vectors[chunk])
        return vectors


def _bar(share: float) -> str:
    return f"[{'#' * round(share * _BAR_WIDTH):<{_BAR_WIDTH}}]"


def _folder(name: str, download: bool) -> Path:
    """Where an encoder's files are. The hub is asked only for one that is not on this machine yet."""
    if not all(map(importlib.util.find_spec, ("huggingface_hub", "onnxruntime", "tokenizers"))):
        raise InputError(
            "Sentence encoders need the extra sslm[text]. In sslm's clone: pip install '.[text]'"
        )
    if Path(name).is_dir():
        return Path(name)
    import huggingface_hub as hub

    if Path(name).is_absolute():
        raise InputError(
            f"There is no folder {name}. Name the encoder's folder with --embed.", option="embed"
        )
    try:
        for weights in _WEIGHTS:
            cached = [hub.try_to_load_from_cache(name, file) for file in (weights, _TOKENIZER)]
            if all(isinstance(path, str) for path in cached):
                return Path(str(cached[1])).parent
        if download:
            hub.constants.HF_HUB_ETAG_TIMEOUT = min(hub.constants.HF_HUB_ETAG_TIMEOUT, _LONGEST_TIMEOUT)
            return Path(hub.snapshot_download(name, allow_patterns=[*_WEIGHTS, _TOKENIZER, _POOLING]))
    except Exception as error:  # the hub's client lets its HTTP library's errors through
        raise InputError(
            f"The encoder {name} is no folder, and cannot be fetched from the Hugging Face hub "
            f"({type(error).__name__}). Check the name and the connection, or give --embed a folder that "
            f"holds model.onnx and {_TOKENIZER}.",
            option="embed",
        ) from error
    raise InputError(
        f"The model needs the encoder {name}, which is not on this machine. Pass --embed {name} to download "
        "it, or give --embed its folder.",
        option="embed",
    )


class _Network:
    """An encoder's files, loaded."""

    def __init__(self, folder: Path, weights: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        pooling = json.loads((folder / _POOLING).read_bytes()) if (folder / _POOLING).is_file() else {}
        self._first_token = bool(pooling.get("pooling_mode_cls_token"))
        tokenizer = Tokenizer.from_file(str(folder / _TOKENIZER))
        tokenizer.padding = None
        tokenizer.truncation = Truncation(max_length=_MOST_TOKENS)
        self._tokenizer = tokenizer.compile()
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        self.width = next(self.batches(["a"]))[1].shape[1]
        digest = hashlib.sha256(bytes([self._first_token]))
        for path in weights, folder / _TOKENIZER:
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        self.checksum = digest.hexdigest()

    def batches(self, texts: list[str]) -> Iterator[tuple[list[int], Vectors]]:
        """Positions and their vectors. Texts of one length go together, so no time is spent on padding."""
        tokens = [self._tokenizer.encode(text[:_MOST_CHARACTERS]).ids for text in texts]
        by_length = sorted(range(len(texts)), key=lambda at: len(tokens[at]))
        for length, group in itertools.groupby(by_length, key=lambda at: len(tokens[at])):
            while positions := list(itertools.islice(group, _TOKENS_A_BATCH // max(length, 1))):
                yield positions, self._run(np.array([tokens[at] for at in positions], np.int64))

    def _run(self, tokens: NDArray[np.int64]) -> Vectors:
        offered = {
            "input_ids": tokens,
            "attention_mask": np.ones_like(tokens),
            "token_type_ids": np.zeros_like(tokens),
        }
        inputs = {wanted.name: offered[wanted.name] for wanted in self._session.get_inputs()}
        names = [output.name for output in self._session.get_outputs()]
        (vectors,) = self._session.run(
            ["sentence_embedding"] if "sentence_embedding" in names else names[:1], inputs
        )
        if vectors.ndim == 3:
            vectors = vectors[:, 0] if self._first_token else vectors.mean(axis=1)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@functools.lru_cache(maxsize=1)
def _network(folder: Path) -> _Network:
    weights = [folder / name for name in _WEIGHTS if (folder / name).is_file()]
    if not weights or not (folder / _TOKENIZER).is_file():
        raise InputError(
            f"{folder} lacks model.onnx or {_TOKENIZER}. Give --embed a model that was exported to ONNX, "
            f"such as {DEFAULT_ENCODER}.",
            option="embed",
        )
    try:
        return _Network(folder, weights[0])
    except Exception as error:  # both libraries raise plain Exceptions
        raise InputError(f"{folder} cannot be run as a sentence encoder: {error}") from error


class _Cache(contextlib.AbstractContextManager["_Cache"]):
    """The vectors that one encoder has made on this machine, by a hash of their text."""

    def __init__(self, checksum: str) -> None:
        try:
            folder = user_cache_path("sslm") / "embeddings"
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._open(str(folder / f"{checksum[:16]}.sqlite"))
        except OSError, sqlite3.Error:  # a read-only home must not stop a fit
            self._open(":memory:")

    def _open(self, path: str) -> None:
        self._database = sqlite3.connect(path, timeout=60)
        self._database.execute("CREATE TABLE IF NOT EXISTS vectors (text_hash BLOB PRIMARY KEY, vector BLOB)")

    def get(self, text: str) -> Vectors | None:
        query = "SELECT vector FROM vectors WHERE text_hash = ?"
        found = self._database.execute(query, [_hash(text)]).fetchone()
        return np.frombuffer(found[0], np.float32) if found else None

    def add(self, texts: list[str], vectors: Vectors) -> None:
        entries = [(_hash(text), vector.tobytes()) for text, vector in zip(texts, vectors, strict=True)]
        with contextlib.suppress(sqlite3.OperationalError), self._database:  # nor must a full disk
            self._database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", entries)

    def __exit__(self, *exception: object) -> None:
        self._database.close()


def _hash(text: str) -> bytes:
    return hashlib.sha256(text.encode()).digest()
