"""The Transformer, its vocabulary, and the import of Hugging Face checkpoints."""
