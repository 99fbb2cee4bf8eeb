"""The page, in headless Chromium."""

import os
import shutil
import time

import pytest
from playwright.sync_api import expect, sync_playwright

LAMP_TEXT = "I bought a lamp. It is too bright."
CORRECTION = "Ich habe einen Scheinwerfer gekauft."
SUBTITLE_TEMPLATE = "1\n00:00:01,000 --> 00:00:03,000\n{}\n\n2\n00:00:04,000 --> 00:00:06,000\n{}\n"
MARKUP = '<img src=x onerror="document.title=1"> <script>document.title=1</script>'


@pytest.fixture(scope="module")
def browser():
    if not (executable := shutil.which("chromium") or shutil.which("chromium-browser")):
        assert not os.environ.get("COHESA_NEEDS_BROWSER"), "Chromium is missing."
        pytest.skip("needs Chromium on the PATH")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=executable, args=["--disable-gpu", "--no-proxy-server"]
        )


@pytest.fixture
def page(browser, server):
    """Fail the test on a script error, a CSP violation or a request to another origin."""
    errors = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("pageerror", errors.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
        page.on("request", lambda request: server.url in request.url or errors.append(request.url))
        page.goto(server.url)
        expect(page.get_by_label("Languages")).to_contain_text("English → German")
        yield page
    assert not errors


def submit_text(page, text):
    page.get_by_label("Text to translate").fill(text)
    page.keyboard.press("Control+Enter")


def save_correction(page, row_number, text):
    page.get_by_label(f"Edit sentence {row_number}").click()
    get_editor(page, row_number).fill(text)
    page.keyboard.press("Enter")


def download_file(page):
    with page.expect_download() as download_info:
        page.get_by_role("button", name="Download").click()
    return download_info.value.suggested_filename, download_info.value.path().read_text("utf-8")


def test_paste_explain_and_correct_by_keyboard_on_a_narrow_screen(page):
    page.set_viewport_size({"width": 340, "height": 700})
    submit_text(page, LAMP_TEXT)
    expect(page.locator(".translation")).to_have_text(["Ich habe eine Lampe gekauft.", "Sie ist zu hell."])
    page.get_by_label("Edit sentence 1").focus()
    page.keyboard.press("Tab")
    expect(page.locator("mark:focus")).to_have_text("Sie")
    expect(page.get_by_role("tooltip")).to_contain_text("Depends on eine Lampe")
    expect(page.get_by_role("tooltip")).to_contain_text("Otherwise: Es")
    expect(page.locator(".translation u").first).to_have_text("eine Lampe")
    assert page.locator("html").evaluate("root => root.scrollWidth") <= 340

    for key in "Shift+Tab", "Enter", "Control+A":
        page.keyboard.press(key)
    page.keyboard.insert_text("Ich habe einen Scheinwerfer gekauft.")
    page.keyboard.press("Enter")
    expect(page.locator(".updated .translation")).to_have_text("Er ist zu hell.")
    expect(page.get_by_label("Edit sentence 1")).to_be_focused()
    assert download_file(page) == ("text.de.txt", "Ich habe einen Scheinwerfer gekauft. Er ist zu hell.")

    save_correction(page, 1, "")
    expect(page.locator(".translation").last).to_have_text("Sie ist zu hell.")


def test_upload_correct_and_download(page, tmp_path):
    (path := tmp_path / "film.srt").write_text(
        SUBTITLE_TEMPLATE.format("I bought a lamp.", "<i>It is too bright.</i>")
    )
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Choose a file").click()
    chooser.value.set_files(path)
    expect(page.locator(".source")).to_have_text(["I bought a lamp.", "It is too bright."])
    save_correction(page, 1, "Ich habe einen Scheinwerfer gekauft.")
    expect(page.get_by_role("status")).to_have_text("Saved. 1 later sentence changed.")
    page.locator("mark").hover()
    expect(page.get_by_role("tooltip")).to_contain_text("Depends on einen Scheinwerfer")
    expected = SUBTITLE_TEMPLATE.format("Ich habe einen Scheinwerfer gekauft.", "<i>Er ist zu hell.</i>")
    assert download_file(page) == ("film.de.srt", expected)


def test_dropped_file_preserves_existing_translations_and_placeholders(page):
    def drop_file(name, text):
        script = "([t, n]) => { const d = new DataTransfer(); d.items.add(new File([t], n)); return d }"
        page.dispatch_event("body", "drop", {"dataTransfer": page.evaluate_handle(script, [text, name])})

    drop_file("scan.pdf", "Yes.")
    expect(page.get_by_role("alert")).to_contain_text("scan.pdf is in no supported format")
    drop_file(
        "lettre.txt", "Nous avons acheté une lampe pour le salon. Elle est beaucoup trop claire pour nous."
    )
    expect(page.get_by_role("alert")).to_contain_text("lettre.txt seems to be in French")
    drop_file("app.po", 'msgid "No."\nmsgstr "Nö."\n\nmsgid "Open %s."\nmsgstr ""\n')
    expect(page.locator(".remark").first).to_have_text("Already in the file")
    save_correction(page, 2, "Mach es auf.")
    expect(page.get_by_role("alert")).to_contain_text("lacks some code or placeholder")
    page.get_by_label("Corrected translation").fill("Mach %s auf.")
    page.keyboard.press("Enter")
    expect(page.locator(".remark").last).to_have_text("Corrected by you")
    _, text = download_file(page)
    assert 'msgstr "Nö."' in text and 'msgstr "Mach %s auf."' in text


def upload_file(page, name, text):
    page.locator("#file").set_input_files({"name": name, "mimeType": "text/plain", "buffer": text.encode()})


def get_editor(page, row_number):
    return page.locator("li.row").nth(row_number - 1).get_by_label("Corrected translation")


def intercept_next_request(page):
    """Return a list that receives the next request for rows, which stays in flight."""
    routes = []
    page.route("**/page/rows", lambda route: routes.append(route), times=1)
    return routes


def wait_for_route(page, routes):
    deadline = time.monotonic() + 30
    while not routes:
        assert time.monotonic() < deadline
        page.wait_for_timeout(10)  # Playwright calls handlers only while it waits.
    return routes[0]


@pytest.fixture
def lamp_page(page):
    page.get_by_label("Mark changed words").uncheck()
    upload_file(page, "lamp.txt", LAMP_TEXT + " Yes.")
    expect(page.get_by_role("status")).to_have_text("3 sentences.")
    return page


def test_overlapping_corrections_are_both_applied(lamp_page):
    page = lamp_page
    routes = intercept_next_request(page)
    save_correction(page, 1, CORRECTION)
    expect(page.locator(".remark").first).to_contain_text("not updated yet")
    save_correction(page, 3, "Jawohl.")
    expect(page.get_by_role("status")).to_have_text("Saved. 1 later sentence changed.")
    assert len(routes) == 1  # The first request never got its response.
    expect(page.locator(".translation")).to_have_text([CORRECTION, "Er ist zu hell.", "Jawohl."])
    assert download_file(page) == ("lamp.de.txt", f"{CORRECTION} Er ist zu hell. Jawohl.")


def test_rejected_correction_becomes_a_draft_and_the_other_is_applied(page):
    page.get_by_label("Mark changed words").uncheck()
    upload_file(
        page, "a.po", 'msgid "No."\nmsgstr "Nö."\n\nmsgid "Yes."\nmsgstr ""\n\nmsgid "Open %s."\nmsgstr ""\n'
    )
    expect(page.get_by_role("status")).to_have_text("3 sentences.")
    intercept_next_request(page)
    save_correction(page, 2, "Jawohl.")
    save_correction(page, 3, "Mach es auf.")
    expect(page.get_by_role("alert")).to_contain_text("lacks some code or placeholder")
    expect(page.locator(".remark").nth(1)).to_have_text("Corrected by you")
    expect(get_editor(page, 3)).to_have_value("Mach es auf.")
    assert 'msgstr "Jawohl."' in download_file(page)[1]


def test_correction_survives_stop_and_a_failed_request(lamp_page):
    page = lamp_page
    intercept_next_request(page)
    save_correction(page, 1, CORRECTION)
    page.get_by_role("button", name="Stop").click()
    assert download_file(page)[1] == f"{CORRECTION} Sie ist zu hell. Ja."
    page.route("**/page/rows", lambda route: route.abort(), times=1)
    page.get_by_role("button", name="Retry").click()
    expect(page.get_by_role("alert")).to_contain_text("does not respond")
    page.get_by_role("button", name="Retry").click()
    expect(page.locator(".translation")).to_have_text([CORRECTION, "Er ist zu hell.", "Ja."])


def test_draft_survives_another_correction_a_download_and_a_reload(lamp_page):
    page = lamp_page
    page.get_by_label("Edit sentence 2").click()
    get_editor(page, 2).fill("Er blendet")
    routes = intercept_next_request(page)
    save_correction(page, 1, CORRECTION)
    get_editor(page, 2).press("End")
    wait_for_route(page, routes).continue_()
    expect(page.get_by_role("status")).to_have_text("Saved. 1 later sentence changed.")
    page.keyboard.type(" mich")  # The editor still has the focus and the caret.
    download_file(page)
    expect(page.get_by_role("status")).to_contain_text("without 1 unsaved draft")
    page.reload()
    expect(get_editor(page, 2)).to_have_value("Er blendet mich")


def test_reload_restores_the_file_and_applied_and_pending_corrections(lamp_page):
    page = lamp_page
    save_correction(page, 3, "Jawohl.")
    expect(page.get_by_role("status")).to_contain_text("Saved.")
    routes = intercept_next_request(page)
    save_correction(page, 1, CORRECTION)
    wait_for_route(page, routes)
    page.reload()
    expect(page.locator("#name")).to_have_text("lamp.txt")
    expect(page.get_by_label("Mark changed words")).not_to_be_checked()
    expect(page.locator(".translation")).to_have_text([CORRECTION, "Er ist zu hell.", "Jawohl."])
    assert download_file(page) == ("lamp.de.txt", f"{CORRECTION} Er ist zu hell. Jawohl.")


def test_back_restores_the_file_after_another_page_or_another_file(lamp_page):
    page = lamp_page
    save_correction(page, 3, "Jawohl.")
    expect(page.get_by_role("status")).to_contain_text("Saved.")
    page.goto(page.url.partition("#")[0] + "static/icon.svg")
    page.go_back()
    expect(page.locator(".translation").last).to_have_text("Jawohl.")
    page.once("dialog", lambda dialog: dialog.accept())
    upload_file(page, "other.txt", "Thank you.")
    expect(page.locator(".source")).to_have_text(["Thank you."])
    page.go_back()
    expect(page.locator("#name")).to_have_text("lamp.txt")
    assert download_file(page) == ("lamp.de.txt", "Ich habe eine Lampe gekauft. Sie ist zu hell. Jawohl.")


def test_old_result_is_never_displayed_under_a_new_name(lamp_page):
    page = lamp_page
    save_correction(page, 3, "Jawohl.")
    page.once("dialog", lambda dialog: dialog.dismiss())
    with page.expect_event("dialog"):
        upload_file(page, "declined.txt", "No.")
    upload_file(page, "big.txt", "x" * 200_001)
    expect(page.get_by_role("alert")).to_contain_text("big.txt is larger than 0.2 MB")
    expect(page.locator("#name")).to_have_text("lamp.txt")
    expect(page.locator(".translation").last).to_have_text("Jawohl.")

    page.once("dialog", lambda dialog: dialog.accept())
    upload_file(page, "empty.docx", "")
    expect(page.get_by_role("alert")).to_contain_text("empty.docx is empty")
    expect(page.locator("#name")).to_have_text("empty.docx")
    expect(page.locator(".translation")).to_have_count(0)
    expect(page.get_by_role("button", name="Download")).to_be_hidden()


def test_remove_file_deletes_the_stored_job_and_typed_text_survives_a_reload(lamp_page):
    page, job_url = lamp_page, lamp_page.url
    page.get_by_role("button", name="Remove file").click()
    page.get_by_label("Text to translate").fill("Not sent yet")
    page.goto(job_url)
    page.reload()
    expect(page.get_by_label("Text to translate")).to_have_value("Not sent yet")
    expect(page.locator(".translation")).to_have_count(0)


def test_outdated_fingerprint_is_rejected(server):
    fields = {"source": "en", "target": "de", "settled": '["Ja."]', "fingerprint": "outdated"}
    response = server.http.post("/page/file", data=fields, files={"file": ("a.txt", b"No. Yes.")})
    assert response.status_code == 400 and "segmentation of a.txt has changed" in response.json()["error"]


def test_progress_and_stop(page, endless_starts):
    submit_text(page, "Yes.\n\nEndless.")
    expect(page.get_by_role("status")).to_have_text("1 of 2 sentences")
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_role("status")).to_have_text("Stopped.")


def test_markup_is_escaped(page):
    page.get_by_label("Mark changed words").uncheck()
    submit_text(page, "<img src=x>")
    expect(page.locator(".source")).to_have_text("<img src=x>")
    save_correction(page, 1, MARKUP)
    expect(page.locator(".translation")).to_have_text(MARKUP)
    page.on("dialog", lambda dialog: dialog.accept())
    page.locator("#file").set_input_files(
        {"name": "<img src=x>.pdf", "mimeType": "text/plain", "buffer": b"7"}
    )
    expect(page.get_by_role("alert")).to_contain_text("<img src=x>.pdf")
    assert page.locator("main img, main script").count() == 0 and page.title() == "Cohesa"


def test_openapi_page_loads_no_external_resources(page):
    page.get_by_role("link", name="API").click()
    page.get_by_text("/v2/translate", exact=True).click()
    expect(page.locator(".opblock-body")).to_contain_text("target_lang")
