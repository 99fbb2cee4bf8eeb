from functools import partial
from pathlib import Path

import pytest
from lxml import etree
from mock_translators import SETTINGS

from cohesa import CohesaError
from cohesa.formats.exchange import read_exchange
from cohesa.pipeline.files import FileJob
from cohesa.pipeline.terminology.glossary import Glossary


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=[".xlf", ".tmx"])
def export(request):
    return Path(f"pairs{request.param}")


def run_job(texts, export=None, corrections=None, export_terms=None, glossary=None, terms=(), hook=list):
    """Translate each of `texts`, by file name, to uppercase, and return the first output."""

    def translate(file_translations):
        hook()
        for file_translation in file_translations:
            file_translation.terms.update(terms)
            translations = [
                [known or source.upper() for source, known in zip(*document)]
                for document in zip(file_translation.sources, file_translation.known)
            ]
            yield partial(file_translation.build_output, translations, list)

    for name, text in texts.items():
        Path(name).write_text(text)
    files = [(Path(name), Path(f"out-{name}")) for name in texts]
    glossary = glossary and Glossary.load(glossary, "en", "de")
    FileJob(files, SETTINGS, None, export, corrections, export_terms, glossary).run(translate)
    return files[0][1].read_text()


def replace_text(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new, 1))


def read_pairs(path):
    return read_exchange(path.read_bytes(), path.name, SETTINGS)


def test_an_unedited_export_is_replaced(export):
    run_job({"a.txt": "Go."}, export)
    run_job({"a.txt": "Stop."}, export)
    assert read_pairs(export) == [("a.txt", [("Stop.", "STOP.")])]


def test_an_edited_export_is_refused_before_translation(export):
    run_job({"a.txt": "Go."}, export)
    replace_text(export, "GO.", "Geh.")
    with pytest.raises(CohesaError, match=f"^{export} may hold corrections.*--corrections {export}"):
        run_job({"a.txt": "Go."}, export, hook=pytest.fail)
    assert read_pairs(export) == [("a.txt", [("Go.", "Geh.")])]


def test_edits_saved_during_a_job_are_kept(export):
    run_job({"a.txt": "Go. Stop."}, export)
    with pytest.raises(CohesaError, match="may hold corrections"):
        run_job({"a.txt": "Go. Stop."}, export, hook=partial(replace_text, export, "GO.", "Geh."))
    run_job({"a.txt": "Run."}, export, export, hook=partial(replace_text, export, "STOP.", "Halt."))
    assert read_pairs(export) == [("a.txt", [("Go.", "Geh."), ("Stop.", "Halt."), ("Run.", "RUN.")])]


def test_an_export_that_includes_corrections_is_replaced_only_with_them(export):
    second = export.with_stem("second")
    run_job({"a.txt": "Go."}, export)
    replace_text(export, "GO.", "Geh.")
    for _ in range(2):
        assert run_job({"a.txt": "Go."}, second, corrections=export) == "Geh."
    with pytest.raises(CohesaError, match="may hold corrections"):
        run_job({"a.txt": "Go."}, second)


def test_one_file_is_both_corrections_and_export(export):
    run_job({"a.txt": "Go. Stop. Wait.", "b.txt": "Sit."}, export, export)
    for old, new in ("GO.", "Geh."), ("STOP.", "Halt."), ("WAIT.", ""), ("SIT.", "Sitz."):
        replace_text(export, old, new)

    texts = {"a.txt": "Run. Go. Wait.", "c.txt": "Eat & drink."}
    assert run_job(texts, export, export) == "RUN. Geh. WAIT."
    assert {(name, *pair) for name, pairs in read_pairs(export) for pair in pairs} == {
        ("a.txt", "Go.", "Geh."),
        ("a.txt", "Stop.", "Halt."),
        ("a.txt", "Wait.", "WAIT."),
        ("a.txt", "Run.", "RUN."),
        ("b.txt", "Sit.", "Sitz."),
        ("c.txt", "Eat & drink.", "EAT & DRINK."),
    }
    updated = export.read_bytes()
    assert len(etree.fromstring(updated).xpath("//*[local-name()='trans-unit' or local-name()='tu']")) == 6
    run_job(texts, export, export)
    assert export.read_bytes() == updated
    assert run_job({"a.txt": "Stop."}, export, export) == "Halt."
    with pytest.raises(CohesaError, match="may hold corrections"):
        run_job(texts, export)


def test_an_update_keeps_notes_states_and_unused_corrections():
    unit = (
        '<trans-unit id="1"><source>Open {name}.</source><target state="final">Öffnen.</target>'
        "<note>Ask Ana.</note></trans-unit>"
    )
    export = Path("pairs.xlf")
    export.write_text(
        f'<xliff version="1.2"><file original="a.txt"><body>{unit}</body></file></xliff>', "utf-16"
    )
    run_job({"a.txt": "Open {name}. Go."}, export, export)
    assert unit in export.read_text("utf-8")
    assert etree.parse(export).xpath("//trans-unit/@id") == ["1", "2"]


def test_xliff_2_is_not_updated():
    export = Path("pairs.xlf")
    export.write_text('<xliff version="2.0"><file/></xliff>')
    with pytest.raises(CohesaError, match=r"Cannot update pairs\.xlf"):
        run_job({"a.txt": "Go."}, export, export, hook=pytest.fail)


@pytest.mark.parametrize(
    ("existing", "appended"),
    [
        ('"drawer","Auszug"\r\n', '"shelf","Regal"\r\n'),
        ("German;Note;English\nAuszug;checked;drawer\n", '"Regal";"";"shelf"\n'),
        ("drawer\tAuszug\ten\tde\n", "shelf\tRegal\ten\tde\n"),
    ],
)
@pytest.mark.parametrize("is_glossary", [False, True])
def test_an_existing_term_export_is_only_extended(existing, appended, is_glossary, caplog):
    path, terms = Path("terms.csv"), {"drawer": "Schublade", "shelf": "Regal"}
    path.write_bytes(existing.encode())
    for _ in range(2):
        run_job({"a.txt": "Go."}, export_terms=path, glossary=path if is_glossary else None, terms=terms)
        assert path.read_bytes().decode("utf-8-sig") == existing + appended
    assert ("keeps its own translation of 'drawer'" in caplog.text) != is_glossary


def test_a_term_export_over_an_invalid_glossary_is_refused():
    path = Path("sales.csv")
    path.write_text("year,region,total\n2026,north,7\n")
    with pytest.raises(CohesaError, match=r"^sales\.csv has 3 columns"):
        run_job({"a.txt": "Go."}, export_terms=path, hook=pytest.fail)
