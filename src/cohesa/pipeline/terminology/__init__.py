"""Document-level consistency of terms and names: glossaries, term memory and term injection."""
