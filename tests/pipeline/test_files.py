import errno
import io
from pathlib import Path

import pytest
from fake_backend import FakeBackend, pseudo_translate

from cohesa import CohesaError, Translator
from cohesa.formats.document import Settings
from cohesa.formats.plain import parse_plain
from cohesa.pipeline.file_translation import FileTranslation

LINES = "".join(
    f"{noun} is number {number}.\n" for number, noun in enumerate(["The house", "The lamp", "It"] * 8, 20)
)


@pytest.fixture
def fake_translator():
    return Translator(model=FakeBackend())


def test_an_interrupted_job_resumes_from_its_log(fake_translator, tmp_path):
    source, target = tmp_path / "in.txt", tmp_path / "out.txt"
    source.write_text(LINES)

    def interrupt_at_number_40(request):
        if "40" in request.text:
            raise KeyboardInterrupt
        return pseudo_translate(request)

    with pytest.raises(KeyboardInterrupt):
        Translator(model=FakeBackend(interrupt_at_number_40, max_chunks=1)).translate_file(source, target)
    (resume_log,) = set(tmp_path.iterdir()) - {source}
    assert resume_log.name.startswith(".cohesa-resume") and resume_log.stat().st_mode & 0o077 == 0
    resume_log.write_bytes(resume_log.read_bytes()[:-5])

    Translator(model=(backend := FakeBackend(max_chunks=1))).translate_file(source, target)
    assert len(backend.requests) == 5  # the truncated entry, and numbers 40 to 43
    assert target.read_text() == fake_translator.translate(LINES)
    assert set(tmp_path.iterdir()) == {source, target}


@pytest.mark.parametrize("suffix", [".xlf", ".tmx"])
def test_a_corrected_export_is_applied_with_tags_and_used_as_context(small, tmp_path, suffix):
    source, target, export = tmp_path / "in.md", tmp_path / "out.md", tmp_path / f"pairs{suffix}"
    source.write_text("I bought a **lamp** from `shop`. It is too bright.\n")
    small.translate_file(source, target, export=export)
    exported = export.read_text("utf-8")
    assert "Sie ist zu hell." in exported and "**" not in exported

    first_translation = target.read_text("utf-8").replace("*", "").replace("`", "").split(". ")[0]
    corrected = exported.replace(first_translation, "Bei shop kaufte ich einen Scheinwerfer").replace(
        "Sie ist zu hell.", ""
    )
    export.write_text(corrected, "utf-8")
    small.translate_file(source, target, corrections=export)
    assert target.read_text("utf-8") == "Bei `shop` kaufte ich einen **Scheinwerfer**. Er ist zu hell.\n"


def test_translated_po_entries_are_preserved_and_used_as_context(small, tmp_path):
    source, target = tmp_path / "in.po", tmp_path / "out.po"
    translated_entry = 'msgid "I bought a lamp."\nmsgstr "Ich habe einen Scheinwerfer gekauft."\n'
    source.write_text(translated_entry + '\nmsgid "It is too bright."\nmsgstr ""\n')
    small.translate_file(source, target)
    assert translated_entry in target.read_text() and 'msgstr "Er ist zu hell."' in target.read_text()


def test_remaining_issues_are_reported_with_their_location():
    file = FileTranslation(parse_plain("Thank you.\n\nIt costs 45 euros.\n"), Settings("en", "de"))
    output = file.build_output([["Danke.", "Es kostet 54 Euro."]], align_pairs=list)
    assert output.notes == ["line 3: a number, unit, currency or time has changed: 'It costs 45 euros.'"]


def test_no_output_may_replace_an_input_or_another_output(fake_translator, tmp_path):
    first, second, output = tmp_path / "a.txt", tmp_path / "b.txt", tmp_path / "out.txt"
    for path in first, second:
        path.write_text("Hello.")
    for files in [(first, second), (second, output)], [(first, output), (second, output)]:
        with pytest.raises(CohesaError, match="Cannot write"):
            fake_translator.translate_files(files)
    assert second.read_text() == "Hello." and not output.exists()


@pytest.mark.parametrize("file_name", ["out.txt", "pairs.xlf"])
def test_a_full_disk_names_the_file_and_keeps_the_resume_log(fake_translator, tmp_path, file_name):
    (tmp_path / "in.txt").write_text("Hello.")
    with pytest.MonkeyPatch.context() as patch:
        replace = Path.replace
        patch.setattr(
            Path,
            "replace",
            lambda old, new: raise_disk_full() if new.name == file_name else replace(old, new),
        )
        with pytest.raises(CohesaError, match=f"Cannot write .*{file_name}: No space left on device"):
            fake_translator.translate_file(
                tmp_path / "in.txt", tmp_path / "out.txt", export=tmp_path / "pairs.xlf"
            )
    (resume_log,) = tmp_path.glob(".cohesa-*")
    assert rb"H\u00e9ll" in resume_log.read_bytes()


def test_a_full_disk_names_the_resume_log(fake_translator, tmp_path, monkeypatch):
    class FullFile(io.BytesIO):
        def write(self, data):
            raise_disk_full()

    monkeypatch.setattr("cohesa.pipeline.resume_log.open", lambda *_, **__: FullFile(), raising=False)
    (tmp_path / "in.txt").write_text("Hello.")
    with pytest.raises(
        CohesaError, match=r"resume log of out\.txt: No space left on device\. Free disk space"
    ):
        fake_translator.translate_file(tmp_path / "in.txt", tmp_path / "out.txt")


def raise_disk_full():
    raise OSError(errno.ENOSPC, "No space left on device")
