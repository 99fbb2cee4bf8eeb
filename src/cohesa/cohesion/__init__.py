"""Cohesion links between the sentences of a document, and the word-level tools that they are built on."""
