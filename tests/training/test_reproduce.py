import gzip
import runpy
from pathlib import Path

import pytest

SCRIPT = runpy.run_path(str(Path(__file__).parents[2] / "recipes" / "reproduce" / "run.py"))


@pytest.mark.parametrize("size", ["h100", "paper"])
def test_the_rows_differ_only_in_their_objectives(size):
    data = {"to": "de", "train": ["train.tsv"], "dev": ["dev.tsv"]}
    recipes = SCRIPT["build_recipes"](size, list(SCRIPT["PACKED_SYSTEMS"]), data, Path("/out"))
    objectives = {
        name: (r.context, r.mask_ratio, r.focus_threshold, r.mixing_decay) for name, r in recipes.items()
    }
    assert objectives == {
        "sentence": (0, 0, 1, 0),
        "sentence-continued": (0, 0, 1, 0),
        "concat": (3, 0, 1, 0),
        "codonmt": (3, 0.15, 0.5, 10),
        "codonmt-no-mixing": (3, 0.15, 0.5, 0),
        "codonmt-no-focusing": (3, 0.15, 1, 10),
        "codonmt-no-masking": (3, 0, 0.5, 10),
    }
    assert recipes.pop("sentence").init is None
    assert len({(r.init, r.steps, r.batch_tokens, r.learning_rate) for r in recipes.values()}) == 1


def test_the_toy_size_prints_every_system_beside_the_paper(shared, tmp_path):
    (corpus := tmp_path / "corpora" / "ted-full.en-de").mkdir(parents=True)
    lines = gzip.decompress((shared / "data/corpora/ted-full.en-de/dev.tsv.gz").read_bytes()).splitlines(True)
    (corpus / "dev.tsv.gz").write_bytes(
        gzip.compress(b"".join([line for line in lines if len(line) < 90][:100]))
    )
    (tmp_path / "contrastive").symlink_to(shared / "data" / "contrastive")
    if not Path("/usr/share/wordnet").is_dir():
        pytest.skip("needs WordNet")
    comparison, output_directory = SCRIPT["build_comparison"](
        ["toy", "--data", str(tmp_path), "--out", str(tmp_path / "out")]
    )
    table = [line.split("|")[1:-1] for line in comparison.run(output_directory).splitlines() if "|" in line]
    header, _, *rows = ([cell.strip(" `") for cell in row] for row in table)
    published = {row[0]: row[header.index("Published BLEU")] for row in rows}
    assert len(published) == 13 and (published["codonmt"], published["concat"]) == ("26.89", "")
    assert {"BLEU", "p", "Contrastive", "Generated pronoun", "Lexical cohesion (repetition only)"} <= set(
        header
    )
