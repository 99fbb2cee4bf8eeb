import json
import subprocess
import sys

import pytest

from cohesa.cli import main

REFERENCE = "Ich habe eine Lampe gekauft.\nSie ist zu hell.\n\nWo ist mein Schlüssel?\nEr ist weg.\n"
SOURCE = "I bought a lamp.\nIt is too bright.\n\nWhere is my key?\nIt is gone.\n"
FILES = ["--reference", "test.de", "--hypothesis", "old.txt", "new.txt"]


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    baseline = REFERENCE.replace("Sie ", "Es ")
    for name, text in {
        "test.de": REFERENCE,
        "test.en": SOURCE,
        "old.txt": baseline,
        "new.txt": REFERENCE,
    }.items():
        (tmp_path / name).write_text(text, "utf-8")
    return tmp_path


def get_scores(capsys, *arguments):
    assert main(["evaluate", *arguments, "--json"]) == 0
    return json.loads(capsys.readouterr().out)["scores"]


def test_text_json_and_html_reports(capsys, working_directory):
    assert main(["evaluate", *FILES, "--html", "report.html"]) == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()]
    assert lines[2] == ["old", "new", "reference"]
    assert lines[4] == ["BLEU", f"{get_scores(capsys, *FILES)['BLEU']['old']['value']:.2f}", "100.00"]
    assert "<mark>Sie</mark>" in (working_directory / "report.html").read_text("utf-8")


def test_model_on_corpus(small, capsys):
    scores = get_scores(capsys, "--model", "small", "--to", "de", "--corpus", "test.en")
    assert scores["chrF"]["with context"]["value"] > scores["chrF"]["no context"]["value"]
    assert scores["CXMI (nats a sentence)"]["with context"]["value"] > 0
    assert scores["Empty sentences"]["other document"]["value"] == 0


def test_model_on_contrastive_set(small, capsys, working_directory):
    candidates = [f"Ich habe eine Lampe gekauft. _eos {word} ist zu hell." for word in ("Es", "Sie")]
    entry = {"src": "I bought a lamp. _eos It is too bright.", "dst": candidates, "true_ind": 1}
    (working_directory / "own.json").write_text(json.dumps([entry]))
    scores = get_scores(capsys, "--model", "small", "--to", "de", "--contrastive", "own.json")["Accuracy"]
    assert {name: score["value"] for name, score in scores.items()} == {
        "no context": 0,
        "with context": 100,
        "chance": 50,
    }


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--hypothesis", "old.txt"], "Give both --reference and --hypothesis"),
        ([*FILES, "missing.txt"], "Cannot read missing.txt"),
        ([*FILES, "--model", "small"], "--model does not apply to --hypothesis"),
        ([*FILES, "--tokenize", "moses"], "There is no tokeniser 'moses'"),
        ([*FILES, "--samples", "0"], "samples cannot be 0"),
        ([*FILES, "--alignments", "old.txt"], "--alignments needs 3 files, not 1"),
        ([*FILES, "--align"], "--align needs the source text"),
        ([*FILES, "--html", "test.de"], "is not replaced"),
        (["--corpus", "test.en"], "Give --to"),
        (["--corpus", "missing.tsv", "--to", "de", "--model", "no such model"], "missing.tsv"),
        (["--contrastive", "."], "no contrastive set in a known layout"),
    ],
)
def test_errors_are_one_line(capsys, arguments, message):
    assert main(["evaluate", *arguments]) == 1
    output = capsys.readouterr()
    assert (output.out, output.err.count("\n")) == ("", 1)
    assert message in output.err


def run_script(setup_code, status):
    code = f"import sys; {setup_code}; from cohesa.cli import main; sys.exit({status})"
    return subprocess.run([sys.executable, "-c", code, "evaluate", *FILES], capture_output=True, text=True)


def test_file_evaluation_does_not_import_torch():
    process = run_script("pass", "main() or 'torch' in sys.modules")
    assert (process.returncode, process.stderr) == (0, "")


def test_missing_extra_gives_install_command():
    process = run_script("sys.modules['sacrebleu'] = None", "main()")
    assert process.stderr == "cohesa: The package sacrebleu is missing. Run: pip install 'cohesa[evaluate]'\n"
