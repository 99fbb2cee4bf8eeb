"""Reference-free quality checks, which compare a translation with its source."""
