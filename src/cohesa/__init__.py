"""Cohesa translates documents, not loose sentences."""

# PyTorch takes seconds to import, and `cohesa --help` does not need it.
__lazy_modules__ = ["cohesa.translator"]

from cohesa.errors import CohesaError
from cohesa.translator import Translator

__all__ = ["CohesaError", "Translator"]
