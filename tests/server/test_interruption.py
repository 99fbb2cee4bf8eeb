import sys
from concurrent.futures import CancelledError, ThreadPoolExecutor

import pytest

from cohesa.formats import get_reader
from cohesa.formats.document import Settings
from cohesa.formats.markdown import parser
from cohesa.server.interruption import TOOL_ID, InterruptibleCall


def parse_text():
    return get_reader("plain")(b"Yes.", "a.txt", Settings("en", "de"))


def test_interrupt_before_the_start_skips_the_function():
    call = InterruptibleCall()
    call.interrupt()
    with pytest.raises(CancelledError):
        call.run(pytest.fail)


def test_interrupt_affects_one_thread_and_ends_with_the_call():
    call, results = InterruptibleCall(), []

    def interrupt_and_run():
        call.interrupt()
        with ThreadPoolExecutor(1) as pool:
            results.append(pool.submit(parse_text).result())
        parse_text()

    with pytest.raises(CancelledError):
        call.run(interrupt_and_run)
    assert sys.monitoring.get_events(TOOL_ID) == 0
    assert results[0].documents == parse_text().documents


def test_markdown_library_is_interrupted():
    call = InterruptibleCall()

    def interrupt_and_run():
        call.interrupt()
        parser._PARSER.parse("Yes.")

    with pytest.raises(CancelledError):
        call.run(interrupt_and_run)


def test_import_is_not_interrupted(tmp_path, monkeypatch):
    (tmp_path / "calls_cohesa.py").write_text("from cohesa.formats.xml import escape\nTEXT = escape('<')")
    monkeypatch.syspath_prepend(tmp_path)
    call = InterruptibleCall()

    def interrupt_and_run():
        call.interrupt()
        return __import__("calls_cohesa").TEXT

    assert call.run(interrupt_and_run) == "&lt;"
