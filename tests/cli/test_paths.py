from pathlib import Path

from cohesa.cli.paths import plan_files


def test_a_directory_job_lists_skipped_documents(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    Path("in/sub").mkdir(parents=True)
    names = "a.md b.pdf sub/c.PDF d.rst README x.png y.mp4 .hidden ~$e.docx pairs.xlf"
    for name in names.split():
        Path("in", name).write_text("A door.")
    Path("in/link").symlink_to("sub")
    Path("in/broken.md").symlink_to("missing.md")

    files = plan_files([Path("in")], "out", "de", excluded=[Path("in/pairs.xlf")])
    assert files == [(Path("in/a.md"), Path("out/a.md"))]
    assert caplog.messages == [
        "Skipped (no extension): in/README",
        "Skipped (unsupported format .pdf): in/b.pdf, in/sub/c.PDF",
        "Skipped (not a regular file): in/broken.md",
        "Skipped (unsupported format .rst): in/d.rst",
        "Skipped (link to a directory): in/link",
        "Skipped (image, audio, video or font): 2 of the files in in",
    ]
