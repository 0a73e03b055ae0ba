"""Turns texts into the tf-idf weights of their words, pairs of words and runs of characters.

The weights are those of scikit-learn's `TfidfVectorizer`, but Arrow does the counting. The vectoriser takes
over three times as long, and Python's regular expressions break words at the vowel signs of Indic scripts.
"""

import itertools
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from sslm.files import cells

_MOST_CHARACTERS = 10_000
"""A longer text is cut: its first few pages tell what it is about."""
_CHUNK_CHARACTERS = 3_000_000
"""So much text is split into words at a time, which bounds the memory."""
_MOST_TERMS = 30_000
_MOST_PIECES = 20_000
_PIECE_LENGTH = 4
_LONGEST_WORD = 40
_ALONE = rf"([^\pL\pN\pM\s]|[{cells.UNSPACED}]\pM*)"
"""A sign counts as a word, and so does each letter of a script without spaces."""
_SPACE, _NOTHING = pa.scalar(" ", cells.TEXT), pa.scalar("", cells.TEXT)


@dataclass(frozen=True)
class Words:
    """A fitted vocabulary. A row has length 1, half of it from terms and half from pieces."""

    terms: str
    """Words, and pairs of neighbouring words, one to a line."""
    pieces: str
    """Runs of characters within a word, which its other forms and misspellings share; one to a line."""
    idf: NDArray[np.float32]
    """The weight of each term, and then of each piece: higher the rarer it is."""

    def transform(self, texts: pa.Array) -> Any:
        terms, pieces = _lines(self.terms), _lines(self.pieces)
        parts = [
            _weighted(split.terms.counts(terms), split.piece_counts(pieces), self.idf)
            for split in map(_Split, _chunks(texts))
        ]
        return parts[0] if len(parts) == 1 else sparse.vstack(parts, format="csr")


def fit_words(texts: pa.Array, least_rows: int) -> tuple[Words, Any]:
    """Keep the terms and pieces that occur in the most texts of the first chunk.

    Return them with that chunk's rows, or with the first `least_rows` if that is more.
    """
    from sklearn.feature_extraction.text import TfidfTransformer

    split = _Split(_chunks(texts)[0])
    # The empty token keeps a vocabulary from being empty.
    all_terms, all_pieces = (
        pa.concat_arrays([pc.unique(part.tokens), pa.array([""], cells.TEXT)])
        for part in (split.terms, split.pieces)
    )
    terms, term_counts = _commonest(all_terms, split.terms.counts(all_terms), _MOST_TERMS)
    pieces, piece_counts = _commonest(all_pieces, split.piece_counts(all_pieces), _MOST_PIECES)
    idf = TfidfTransformer().fit(sparse.hstack([term_counts, piece_counts], format="csr")).idf_
    words = Words(terms, pieces, idf.astype(np.float32))
    rows = _weighted(term_counts, piece_counts, words.idf)
    if len(rest := texts[rows.shape[0] : least_rows]):
        rows = sparse.vstack([rows, words.transform(rest)], format="csr")
    return words, rows


def whole_words(texts: pa.Array) -> tuple[Any, list[str]]:
    """Which texts hold each word that several of them hold, and those words."""
    split = _Split(texts)
    vocabulary = split.distinct.filter(cells.matches(split.distinct, r"\pL|\p{Sc}|\p{So}"))
    counts = split.words.counts(vocabulary)
    kept = np.flatnonzero(counts.getnnz(axis=0) > 1)
    return counts[:, kept].sign(), vocabulary.take(kept).to_pylist()


class _Occurrences(NamedTuple):
    """Tokens, and for each the position of the text or word that it is part of."""

    tokens: pa.Array
    owners: NDArray[np.int64]
    n_owners: int

    def counts(self, vocabulary: pa.Array) -> Any:
        """As (owners, vocabulary)."""
        codes = pc.index_in(self.tokens, vocabulary).fill_null(-1).to_numpy()
        known = codes >= 0
        ones = np.ones(np.count_nonzero(known), np.float32)
        return sparse.csr_matrix((ones, (self.owners[known], codes[known])), (self.n_owners, len(vocabulary)))


class _Split:
    """Some texts, split into words."""

    def __init__(self, texts: pa.Array) -> None:
        texts = cells.tidy(pc.utf8_slice_codeunits(texts, 0, _MOST_CHARACTERS))
        lists = pc.utf8_split_whitespace(pc.replace_substring_regex(texts, _ALONE, r" \1 "))
        words = pc.list_flatten(lists)
        filled = pc.binary_length(words).to_numpy() > 0
        owners = pc.list_parent_indices(lists).to_numpy()[filled]
        self.words = _Occurrences(words.filter(filled), owners, len(texts))
        self.distinct = pc.unique(self.words.tokens)

    @cached_property
    def terms(self) -> _Occurrences:
        words, owners, n_texts = self.words
        firsts = np.flatnonzero(owners[:-1] == owners[1:])
        pairs = pc.binary_join_element_wise(words.take(firsts), words.take(firsts + 1), _SPACE)
        return _Occurrences(
            pa.concat_arrays([words, pairs]), np.concatenate([owners, owners[firsts]]), n_texts
        )

    @cached_property
    def pieces(self) -> _Occurrences:
        """The pieces of the distinct words. A space marks each end of a word."""
        padded = pc.binary_join_element_wise(_SPACE, self.distinct, _SPACE, _NOTHING)
        last_starts = np.maximum(pc.utf8_length(padded).to_numpy() - _PIECE_LENGTH, 0)
        owners = [np.flatnonzero(last_starts >= start) for start in range(_LONGEST_WORD)]
        pieces = [
            pc.utf8_slice_codeunits(padded.take(long_enough), start, start + _PIECE_LENGTH)
            for start, long_enough in enumerate(owners)
        ]
        return _Occurrences(pa.concat_arrays(pieces), np.concatenate(owners), len(padded))

    def piece_counts(self, vocabulary: pa.Array) -> Any:
        """As (texts, vocabulary). Each word is cut up only once, however often it occurs."""
        return self.words.counts(self.distinct) @ self.pieces.counts(vocabulary)


def _lines(text: str) -> pa.Array:
    return pc.split_pattern(pa.array([text], cells.TEXT), "\n").values


def _chunks(texts: pa.Array) -> list[pa.Array]:
    numbers = pc.utf8_length(texts).to_numpy().clip(max=_MOST_CHARACTERS).cumsum() // _CHUNK_CHARACTERS
    edges = [0, *np.flatnonzero(np.diff(numbers)) + 1, len(texts)]
    return [texts[start:stop] for start, stop in itertools.pairwise(edges)]


def _commonest(vocabulary: pa.Array, counts: Any, most: int) -> tuple[str, Any]:
    """What occurs in a single text says nothing of the others, so it goes, unless nothing else would stay."""
    n_texts = counts.getnnz(axis=0)
    size = min(np.count_nonzero(n_texts > 1) or most, most)
    kept = np.sort(np.argsort(-n_texts, kind="stable")[:size])
    return "\n".join(vocabulary.take(kept).to_pylist()), counts[:, kept]


def _weighted(terms: Any, pieces: Any, idf: NDArray[np.float32]) -> Any:
    for counts, weights in zip((terms, pieces), np.split(idf, [terms.shape[1]]), strict=True):
        counts.data = (1 + np.log(counts.data)) * weights[counts.indices]
        squares = type(counts)((counts.data**2, counts.indices, counts.indptr), counts.shape)
        lengths = np.sqrt(2 * (squares @ np.ones(counts.shape[1], np.float32)))
        counts.data /= np.repeat(lengths, np.diff(counts.indptr))
    return sparse.hstack([terms, pieces], format="csr")
