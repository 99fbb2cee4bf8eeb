"""LSA coherence (Foltz et al. 1998): the mean cosine between adjacent sentences."""

from collections.abc import Iterable, Sequence
from itertools import batched

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import svds

from cohesa.errors import CohesaError
from cohesa.evaluation.bootstrap import SEED, FloatArray
from cohesa.evaluation.words import get_content_lemmas

MAX_DIMENSIONS = 300
PASSAGE_LENGTH = 5  # sentences; a test set has too few documents to fit a space on whole documents
MIN_PASSAGES = 20
EPSILON = 1e-9  # A vector with a smaller norm is rounding error, and has no direction.


class LSASpace:
    """A truncated SVD of the log-entropy weighted counts of content lemmas in passages."""

    def __init__(self, documents: Iterable[Sequence[str]], language: str) -> None:
        self._language = language
        texts = (" ".join(batch) for document in documents for batch in batched(document, PASSAGE_LENGTH))
        passages = [lemmas for text in texts if (lemmas := get_content_lemmas(text, language))]
        terms = dict.fromkeys(term for passage in passages for term in passage)
        self._columns = {term: column for column, term in enumerate(terms)}
        if min(len(passages), len(terms)) < MIN_PASSAGES:
            raise CohesaError(
                f"The LSA space needs {MIN_PASSAGES} passages and as many different words, "
                f"but has {len(passages)} and {len(terms)}. Give more text with --lsa-corpus."
            )
        counts = self._count_terms(passages)
        probs = counts.data / counts.sum(0)[counts.indices]
        entropy = -np.bincount(counts.indices, probs * np.log(probs))
        self._weights = 1 - entropy / np.log(len(passages))
        if self._weights.max() < EPSILON:
            raise CohesaError("The LSA passages are all identical. Give other text with --lsa-corpus.")
        rank = min(MAX_DIMENSIONS, min(counts.shape) // 2)
        v0 = np.random.default_rng(SEED).random(min(counts.shape))
        _, singular_values, axes = svds(self._apply_weights(counts), rank, v0=v0)
        axes = axes[singular_values > 1e-6 * singular_values.max()]
        self._projection = np.ascontiguousarray(axes.T)  # [terms, dimensions]
        self.signature = f"passages:{len(passages)}|terms:{len(terms)}|dimensions:{self._projection.shape[1]}"

    def compute_coherence(self, document: Sequence[str]) -> float | None:
        """Return a value in [-1, 1], or None if no adjacent sentences both have in-vocabulary words."""
        counts = self._count_terms([get_content_lemmas(sentence, self._language) for sentence in document])
        vectors: FloatArray = self._apply_weights(counts) @ self._projection
        norms = np.linalg.norm(vectors, axis=1)
        valid = np.minimum(norms[:-1], norms[1:]) > EPSILON
        products = (vectors[:-1] * vectors[1:]).sum(1)[valid]
        return float(np.mean(products / (norms[:-1] * norms[1:])[valid])) if valid.any() else None

    def _count_terms(self, texts: Sequence[Sequence[str]]) -> csr_array:
        """Return the [texts, terms] count matrix."""
        vocab = self._columns
        cells = [(row, vocab[term]) for row, text in enumerate(texts) for term in text if term in vocab]
        rows, columns = np.array(cells, dtype=int).reshape(-1, 2).T
        return csr_array((np.ones(len(cells)), (rows, columns)), shape=(len(texts), len(vocab)))

    def _apply_weights(self, counts: csr_array) -> csr_array:
        weighted = np.log1p(counts.data) * self._weights[counts.indices]
        return csr_array((weighted, counts.indices, counts.indptr), shape=counts.shape)
