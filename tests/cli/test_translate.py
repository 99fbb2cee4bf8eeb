import os
import subprocess
import sys

import pytest

from cohesa.cli import main

TEXT, GERMAN = "I bought a lamp. It is too bright.\n", "Ich habe eine Lampe gekauft. Sie ist zu hell.\n"


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "a.txt", "b.txt":
        (tmp_path / name).write_text(TEXT)
    (tmp_path / "damaged").mkdir()
    return tmp_path


def run_command(*arguments, **environment):
    return subprocess.run(
        [sys.executable, "-m", "cohesa", *arguments],
        input=TEXT,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )


def test_standard_input_to_standard_output_offline_and_silent(base):
    base.translate(TEXT)  # Only the first run logs the model's conversion.
    process = run_command("translate", "-", "--to", "de", HF_HUB_OFFLINE="1")
    assert (process.returncode, process.stdout, process.stderr) == (0, GERMAN, "")


def test_failed_model_download_gives_one_line(working_directory):
    process = run_command(
        "translate", "a.txt", "--to", "es", HF_HUB_OFFLINE="1", HF_HOME=str(working_directory / "empty")
    )
    assert (process.returncode, process.stdout, process.stderr.count("\n")) == (1, "", 1)
    assert "Cannot fetch the model Helsinki-NLP/opus-mt-en-es" in process.stderr


def test_help_does_not_import_torch():
    imported = run_command("translate", "--help", PYTHONPROFILEIMPORTTIME="1").stderr
    assert "cohesa.cli" in imported and "torch" not in imported


def test_several_inputs(working_directory):
    assert main(["translate", "a.txt", "b.txt", "--to", "de", "-o", "out"]) == 0
    assert {path.name: path.read_text() for path in (working_directory / "out").iterdir()} == {
        "a.de.txt": GERMAN,
        "b.de.txt": GERMAN,
    }


def test_default_output_is_not_overwritten(working_directory):
    (working_directory / "b.de.txt").write_text("corrected by hand")
    assert main(["translate", "a.txt", "b.txt", "--to", "de"]) == 1
    assert (working_directory / "b.de.txt").read_text() == "corrected by hand"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.txt --to de", "Cannot read missing.txt"),
        ("damaged --to de", "has no file"),
        ("a.txt --to klingon", "Unknown language"),
        ("a.txt --to en", "both en"),
        ("a.txt --to es --model small", "translates en-de, en-fr, not en-es"),
        ("a.txt --to de --model damaged", "has no config.json"),
        ("a.txt --to de --model ./no/such/folder", "no model folder"),
        ("a.txt --to de --beam 0", "beam cannot be 0"),
        ("a.txt --to de --context -1", "context cannot be -1"),
        ("a.txt --to de --device tpu", "no device"),
        ("a.txt --to de -o a.txt", "also an input"),
        ("a.txt --to de -o no/out.txt", "no folder"),
        ("film.PDF --to de", "not supported"),
        ("Localizable.strings --to de", "not supported"),
    ],
)
def test_errors_give_one_line_and_no_output(working_directory, capsys, arguments, message):
    assert main(["translate", "-o", "out.txt", *arguments.split()]) == 1
    output = capsys.readouterr()
    assert message in output.err and output.err.count("\n") == 1 and not output.out
    assert {path.name for path in working_directory.iterdir()} == {"a.txt", "b.txt", "damaged"}
    assert (working_directory / "a.txt").read_text() == TEXT


def test_directory_job_keeps_filenames_and_continues_after_an_error(working_directory, caplog):
    (working_directory / "in" / "sub").mkdir(parents=True)
    for name in "bad.docx", "sub/NOTES.MD", "picture.png", ".hidden.txt":
        (working_directory / "in" / name).write_text(TEXT)
    for _ in range(2):  # The second run must not take the first one's output as input.
        assert main(["translate", "in", "--to", "de", "-o", "in/de"]) == 1
    assert [path for path in (working_directory / "in/de").rglob("*") if path.is_file()] == [
        working_directory / "in/de/sub/NOTES.MD"
    ]
    assert (working_directory / "in/de/sub/NOTES.MD").read_text() == GERMAN
    assert "bad.docx" in caplog.text


def test_files_are_sharded_across_ranks(working_directory, monkeypatch):
    for rank, expected_names in ("1", ["b.de.txt"]), ("0", ["a.de.txt", "b.de.txt"]):
        for name, value in {"WORLD_SIZE": "2", "RANK": rank, "LOCAL_RANK": rank}.items():
            monkeypatch.setenv(name, value)
        assert main(["translate", "a.txt", "b.txt", "--to", "de", "-o", "out"]) == 0
        assert sorted(path.name for path in (working_directory / "out").iterdir()) == expected_names
