"""The evaluation report. Its dataclass fields are the keys of `evaluate --json`."""

from dataclasses import dataclass, field

REFERENCE = "reference"  # column name for the reference's scores
SIGNIFICANCE_LEVELS = (0.05, 0.01, 0.001)
MAX_DIFFERENCES = 10  # for each pair of systems


@dataclass(frozen=True)
class Score:
    value: float  # an int for a count
    low: float | None = None  # the 95% interval
    high: float | None = None
    p: float | None = None  # one-sided; the null hypothesis is that the system is no better than the baseline
    count: int | None = None  # sample size: words, sentences, items or documents

    @property
    def stars(self) -> str:
        return "" if self.p is None else "*" * sum(self.p < level for level in SIGNIFICANCE_LEVELS)


Row = dict[str, Score]  # by system


@dataclass(frozen=True)
class Difference:
    """A sentence on which a system differs from the baseline."""

    place: str
    gain: float  # of the system over the baseline
    unit: str
    given: dict[str, str]  # context, source and reference, where available
    baseline: str
    translation: str


@dataclass
class Report:
    """`scores[metric][system]`. A skipped metric has no row, and an entry in `notes` says why."""

    title: str
    systems: list[str]  # the first is the baseline
    scores: dict[str, Row] = field(default_factory=dict)
    signatures: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    differences: dict[str, list[Difference]] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        """The systems, followed by other columns such as the reference or chance."""
        return list(dict.fromkeys([*self.systems, *(name for row in self.scores.values() for name in row)]))


def format_signature(**fields: object) -> str:
    """Format `fields` as sacreBLEU does, `key:value|key:a,b`, omitting None and empty lists."""
    texts = {key: ",".join(map(str, x)) if isinstance(x, list) else x for key, x in fields.items()}
    return "|".join(f"{key}:{text}" for key, text in texts.items() if text not in (None, ""))
