"""Metrics for translated documents, and context ablations for models."""

from cohesa.errors import require_extra

with require_extra("evaluate"):
    from cohesa.evaluation.contrastive import evaluate_contrastive
    from cohesa.evaluation.contrastive_sets import read_contrastive
    from cohesa.evaluation.degeneration import count_faults
    from cohesa.evaluation.display import as_html, as_json, as_text
    from cohesa.evaluation.files import evaluate_files
    from cohesa.evaluation.measures import Settings, evaluate
    from cohesa.evaluation.model import evaluate_model
    from cohesa.evaluation.pronouns import has_pronoun, wanted_pronoun
    from cohesa.evaluation.report import Report, Score

__all__ = [
    "Report",
    "Score",
    "Settings",
    "as_html",
    "as_json",
    "as_text",
    "count_faults",
    "evaluate",
    "evaluate_contrastive",
    "evaluate_files",
    "evaluate_model",
    "has_pronoun",
    "read_contrastive",
    "wanted_pronoun",
]
