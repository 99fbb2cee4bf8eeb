"""Renders a report as terminal text, HTML or JSON."""

import json
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import asdict
from difflib import SequenceMatcher

from jinja2 import Environment, PackageLoader, StrictUndefined
from tabulate import tabulate

from cohesa.evaluation.report import REFERENCE, Report, Row, Score

NOTE_WIDTH = 100
MAX_DIFF_WORDS = 400  # The diff takes quadratic time.


def as_json(report: Report) -> str:
    content = asdict(report)
    for metric, row in report.scores.items():
        for name, score in row.items():
            content["scores"][metric][name]["stars"] = score.stars
    return json.dumps(content, indent=2, allow_nan=False) + "\n"


def as_text(report: Report) -> str:
    scores = _format_table(report, "", lambda score: f"{_format_value(score)}{score.stars}")
    intervals = _format_table(report, "95% intervals", _format_interval)
    p_values = _format_table(report, f"p against {report.systems[0]}", _format_p)
    legend = "Stars: better than the first column at p < .05, .01 and .001." * bool(p_values)
    signatures = "\n".join(_sanitize_text(f"{name}: {text}") for name, text in report.signatures.items())
    notes = "\n".join(
        textwrap.fill(f"- {_sanitize_text(note)}", NOTE_WIDTH, subsequent_indent="  ", break_on_hyphens=False)
        for note in report.notes
    )
    parts = _sanitize_text(report.title), scores, legend, intervals, p_values, signatures, notes
    return "\n\n".join(filter(None, parts)) + "\n"


def as_html(report: Report) -> str:
    """Render a self-contained page, with no scripts or external resources."""
    loader = PackageLoader("cohesa.evaluation", ".")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters |= {"value": _format_value, "interval": _format_interval, "p": _format_p}
    environment.filters |= {"plotted": _filter_plotted, "scale": _make_scale, "diff": _diff_words}
    return environment.get_template("report.html").render(report=report)


def _format_table(report: Report, title: str, format_score: Callable[[Score], str]) -> str:
    cells = {metric: {name: format_score(row[name]) for name in row} for metric, row in report.scores.items()}
    cells = {metric: row for metric, row in cells.items() if any(row.values())}
    names = [name for name in report.columns if any(row.get(name) for row in cells.values())]
    rows = [[_sanitize_text(metric), *(row.get(name, "") for name in names)] for metric, row in cells.items()]
    return tabulate(rows, list(map(_sanitize_text, [title, *names])), disable_numparse=True) if names else ""


def _format_value(score: Score) -> str:
    return str(score.value) if isinstance(score.value, int) else f"{score.value:z.2f}"


def _format_interval(score: Score) -> str:
    if score.low is None or score.high is None or score.low == score.high:
        return ""
    digits = 1 if score.high - score.low >= 0.5 else 2
    return f"{score.low:z.{digits}f}, {score.high:z.{digits}f}"


def _format_p(score: Score) -> str:
    return "" if score.p is None else f"{max(score.p, 0.0001):.4f}"


def _sanitize_text(text: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in text)


def _filter_plotted(row: Row) -> Row:
    """Drop the reference's perfect score against itself, which would compress the plot's scale."""
    return {name: score for name, score in row.items() if (name, score.value) != (REFERENCE, 100)}


def _make_scale(row: Row) -> Callable[[float], float]:
    """Return a function that maps the values and intervals of `row` to [0, 100]."""
    bounds = [x for score in row.values() for x in (score.low, score.value, score.high) if x is not None]
    minimum, span = min(bounds), max(bounds) - min(bounds)
    return lambda value: round(100 * (value - minimum) / span, 2) if span else 50


def _diff_words(text: str, other: str) -> Iterator[tuple[str, bool]]:
    """Yield the spans of `text`, each with whether it differs from `other`."""
    words, other_words = text.split(), other.split()
    if max(len(words), len(other_words)) > MAX_DIFF_WORDS:
        yield text, False
        return
    for kind, start, end, _, _ in SequenceMatcher(None, words, other_words, autojunk=False).get_opcodes():
        if start < end:
            yield " ".join(words[start:end]), kind != "equal"
