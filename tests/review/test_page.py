"""The review page, in a browser."""

import time

from atag.etl.build import build
from atag.etl.curation import curation_log, decide
from atag.etl.graphs import load_graph
from atag.etl.snapshots import export_snapshot
from atag.review.server import serving
from atag.review.studies import read_study, review_study
from atag.review.terms import add_term, added_terms
from atag.snapshot import Snapshot
from tests.graph.corpus import build_corpus, counts, edges
from tests.review.corpus import EFFUSION, UNREAD
from tests.review.layout import boxes, each_width, fits_the_window, open_at, overlapping


def sign_in(page, link, width=1280, name="Dr Müller"):
    page.set_default_timeout(30_000)
    open_at(page, link, width)
    page.keyboard.type(name)
    page.keyboard.press("Enter")
    page.wait_for_selector(f"#who:text-is('{name}')")


def settle(page):
    page.wait_for_selector("body:not(.busy)")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
        settle(page)


def click(page, selector):
    page.click(selector)
    settle(page)


def wait_for_value(page, value):
    from playwright.sync_api import expect

    expect(page.locator(":focus")).to_have_value(value, timeout=30_000)


def pick(page, key, name):
    """Choose among the suggestions, by the arrow keys alone."""
    press(page, key)
    page.wait_for_selector(f"[role=option]:has-text('{name}')")
    while name not in page.text_content("[aria-selected=true]"):
        page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    page.wait_for_selector("#picker", state="hidden")
    settle(page)


def test_ten_decisions_by_key_outlive_a_restart_and_a_rebuild_and_change_the_tensors(page, ward):
    before = Snapshot.load(export_snapshot("ward"))
    with serving() as link:
        sign_in(page, link)
        started = time.monotonic()
        press(page, "1", "a", "1", "a")  # pleural effusion, cardiomegaly
        pick(page, "l", "cardiomegaly")  # to atelectasis, which stays open
        press(page, "a", "3", "r")  # atelectasis, then emphysema
        assert "Removed 1 abnormality" in page.text_content("#toast")
        press(page, "j", "j")
        assert page.text_content("h1") == "mass"
        pick(page, "m", "nodule")
        assert "Studies with nodule: 5 → 9" in page.text_content("#toast")
        pick(page, "c", "RID")  # scar
        click(page, ".tabs >> text=Attributes")
        press(page, "w")
        page.keyboard.type("Never graded here")
        press(page, "Enter", "r")
        click(page, ".tabs >> text=Edges")
        press(page, "2", "r")
        click(page, ".tabs >> text=Rare")
        press(page, "4", "p")
        assert time.monotonic() - started < 120

    log = curation_log()
    verbs = "accept accept link accept reject merge remap reject reject pin"
    assert [decision.verb for decision in log] == verbs.split()
    assert {decision.who for decision in log} == {"Dr Müller"}
    reasons = ["Sentences agree", "Never graded here", "Serious if missed"]
    assert [log[place].why for place in (0, 7, 9)] == reasons

    build("ward", min_count=2)
    with serving() as link:
        page.goto(f"{link}history")
        assert not page.is_visible("#sign") and page.locator("#history form").count() == 10
    after = Snapshot.load(export_snapshot("ward"))
    assert set(before.graph.names) - set(after.graph.names) == {"emphysema", "mass"}
    assert "pneumothorax" in after.graph.names and log[7].subject not in after.graph.nodes
    assert "curator" in edges(after.graph)["atelectasis -- cardiomegaly"][0]
    nodules = (s.abnormalities[:, s.graph.names.index("nodule")].sum() for s in (before, after))
    assert list(nodules) == [5, 9]
    assert not page.errors


@each_width
def test_the_queue_shows_the_evidence_and_undoes(page, link, width):
    sign_in(page, link, width)
    assert (
        page.inner_text("#count")
        == "Present in 16 of 57 training studies, and uncertain in 5 more."
    )
    for status, sentence in (
        ("present", "Small left pleural effusion."),
        ("uncertain", "Possible pleural effusion."),
        ("absent", "No pleural effusion."),
    ):
        assert page.text_content(f"#sentences section.{status} blockquote") == sentence
    assert page.text_content("#sentences mark") == "pleural effusion"
    assert "Is a: effusion (RID4872)" in page.text_content("#meaning")
    assert not overlapping(boxes(page, ".node text[visibility=visible]"))

    click(page, ".node:has-text('left') circle")
    assert page.text_content("h1") == "pleural effusion: left"
    click(page, "button[value=reject]")
    assert "pleural effusion/left" not in counts(load_graph("ward"))
    press(page, "u")
    assert page.text_content("h1") == "pleural effusion: left"
    assert counts(load_graph("ward"))["pleural effusion/left"] == 9

    page.evaluate("history.go(-3)")
    page.wait_for_selector("h1:text-is('pleural effusion')")
    press(page, "/")
    page.keyboard.type("mass")
    page.wait_for_selector("h1:text-is('mass')")
    press(page, "Escape", "m")
    page.keyboard.type("enlarged hea\n")
    page.wait_for_selector("#toast:has-text('merge mass into cardiomegaly')")
    assert not page.errors


@each_width
def test_every_view_fits_the_window_keeps_text_as_text_and_fetches_nothing(page, tmp_path, width):
    markup = "<img src=x onerror=\"document.title='run'\"></script>"
    text = "There is a small left pleural effusion, and the heart is normal in size."
    build_corpus(tmp_path, "ward", {f"{text} It has {markup} and is {'long' * 40}.": 3})
    decide("accept", "ward", "effusion", why=markup, who=markup)
    review_study(EFFUSION, why=markup, who=markup)
    add_term(f"zorblax {markup}", why=markup)
    with serving() as link:
        sign_in(page, link, width)
        for view in ("queue?decided=true", "reports", "study", "phrases", "accuracy", "history"):
            page.goto(link + view)
            assert fits_the_window(page), view
            assert page.locator("h1").count() == 1 and not page.locator("img").count()
            assert not overlapping(boxes(page, "main :is(td, th, button, input, select):visible"))
    assert all(address.startswith(link) for address in page.fetched) and not page.errors


@each_width
def test_a_study_is_found_corrected_and_counted(page, link, width):
    sign_in(page, f"{link}reports", width)
    page.fill("#having", "left zorblax")
    press(page, "Enter")
    assert "'zorblax'" in (alert := page.text_content("[role=alert]")) and "--" not in alert
    page.fill("#having", "")
    page.focus("#finding")
    page.keyboard.type("ptx\n")
    page.wait_for_selector("h1:text-is('13 reports')")
    page.select_option("#order", "unread")
    settle(page)
    page.press("article h2 a", "Enter")
    page.wait_for_selector(f"h1:text-is('{UNREAD}')")

    page.eval_on_selector("#report mark.unread", "mark => getSelection().selectAllChildren(mark)")
    press(page, "n")
    page.keyboard.type("pulmonary oed\n")
    wait_for_value(page, "pulmonary edema")
    page.keyboard.press("Tab")
    page.keyboard.type("mild, bilat\n")
    wait_for_value(page, "mild, bilateral")
    page.select_option(".finding select", "uncertain")
    press(page, "Escape", "a")
    assert page.text_content("h1") == "ward-study35"

    study = read_study(UNREAD)
    doubted, edema = study.findings
    assert (doubted.abnormality, doubted.status) == ("pneumothorax", "uncertain")
    assert [attribute.name for attribute in edema.attributes] == ["bilateral", "mild"]
    assert "waterlogged" in study.text[edema.start : edema.end]

    click(page, "nav >> text=Accuracy")
    assert page.inner_text("tr:has-text('pulmonary edema')").split()[-3:] == ["0", "0", "1"]
    click(page, "nav >> text=History")
    page.press("#history button", "Enter")
    page.wait_for_selector("#history .undone")
    assert not read_study(UNREAD).review and not page.errors


def test_selected_words_are_the_right_ones_after_emoji_and_windows_line_ends(page, tmp_path):
    build_corpus(tmp_path, "ward", {"Clear lungs 🙂.\r\n\r\nLeft pneumothorax.": 1})
    with serving() as link:
        sign_in(page, f"{link}study")
        page.eval_on_selector("mark.present", "mark => getSelection().selectAllChildren(mark)")
        press(page, "n", "Tab", "Escape", "a")
    study = read_study(EFFUSION)
    assert [study.text[f.start : f.end] for f in study.findings] == ["pneumothorax"] * 2


@each_width
def test_a_phrase_becomes_a_term(page, link, width):
    sign_in(page, f"{link}phrases", width)
    page.press("[aria-label='Add waterlogged']", "Enter")
    page.keyboard.type("pulmonary ed")
    page.click("[role=option]:has-text('pulmonary edema')")
    click(page, "#term .primary")
    assert counts(load_graph("ward"))["pulmonary edema"] == 8
    with page.expect_download() as download:
        page.click("a[download]")
    assert "waterlogged,pulmonary edema,abnormality" in download.value.path().read_text()
    press(page, "u")
    assert not added_terms() and not page.errors


def test_a_stale_page_is_told_what_another_curator_did(page, link):
    sign_in(page, link)
    decide("reject", "ward", "pleural effusion", why="First", who="Ben")
    page.fill("#why", "My reason")
    press(page, "Enter", "a")
    assert "rejected" in page.text_content("#toast.bad")
    assert page.input_value("#why") == "My reason" and len(curation_log()) == 1


@each_width
def test_all_of_a_devices_place_is_seen_and_its_tip_can_be_corrected(page, tmp_path, width):
    build_corpus(tmp_path, "ward", {"Right IJ line with its tip at the cavoatrial junction.": 1})
    with serving() as link:
        sign_in(page, f"{link}study", width)
        is_whole = "e => e.scrollWidth <= e.clientWidth && e.scrollHeight <= e.clientHeight"
        assert page.eval_on_selector("[data-field=attributes]", is_whole)
        page.fill("[data-field=tip]", "right atrium")
        press(page, "Enter", "a")
        assert "tip right atrium" in page.text_content("#toast").partition("Added")[2]
        assert "tip: right atrium" in page.text_content(".findings")


def test_the_queue_leads_to_the_very_reports_that_it_counted(page, tmp_path):
    build_corpus(tmp_path, "ward", {"Left pneumothorax.": 3, "Left hydropneumothorax.": 1})
    with serving() as link:
        sign_in(page, link)
        click(page, "#sentences .present h2 a")
        assert page.text_content("h1") == "3 reports"
        click(page, "#exact")
        assert page.text_content("h1") == "4 reports"
