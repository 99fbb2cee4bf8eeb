"""The translation pipeline: file -> segments -> sentences -> `Backend` -> file."""
