"""The back end for Cohesa's own Transformer: beam search, continuous batching and all token-level code."""
