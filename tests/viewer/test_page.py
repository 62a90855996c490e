"""The page, in a browser."""

import io

import numpy as np
import pytest
from msgspec.structs import replace
from PIL import Image

from atag.model.drafts import NOTICE, DraftSentence
from atag.model.study_files import StudyFiles
from atag.viewer.page import Shown, render, write_pages
from tests.images.image_forms import FORMS, draw, save_dicom

MARKUP = '../</script><img src=x onerror="document.title=1">'
GRADES = ["stated", "probable", "possible", "not excluded", "denied", "not assessed"]
UNCOVERED = """element => [...element.getClientRects()].some(box => {
    const seen = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
    return element.contains(seen);
})"""


@pytest.fixture
def shown(writer, frontal, lateral):
    (drafts,) = writer.write_steps([StudyFiles.of([frontal, lateral])], writer.steps)
    return Shown.of(drafts, "very-sensitive")


@pytest.fixture
def show(page, tmp_path):
    """Open a study's page, with changes to the draft that it starts at."""

    def show(shown, **changes):
        drafts = [*shown.drafts[:-1], replace(shown.drafts[-1], **changes)]
        (path := tmp_path / "page.html").write_text(render(replace(shown, drafts=drafts)), "utf-8")
        page.goto(path.as_uri())

    return show


def long_report(shown):
    evidence = [each for sentence in shown.drafts[-1].sentences for each in sentence.findings]
    return [
        DraftSentence("findings", f"This is sentence {n} of a long report.", evidence[:3], grade)
        for n, grade in enumerate(GRADES * 6)
    ]


def painted(page):
    alphas = page.locator("#frontal-map").evaluate(
        "map => [...map.getContext('2d').getImageData(0, 0, map.width, map.height).data]"
    )[3::4]
    return np.array(alphas) / 255


def drop(page, target, *files, name=None):
    transfer = page.evaluate_handle(
        """files => {
            const transfer = new DataTransfer();
            for (const [name, bytes] of files)
                transfer.items.add(new File([new Uint8Array(bytes)], name));
            return transfer;
        }""",
        [(name or file.name, list(file.read_bytes())) for file in files],
    )
    with page.expect_response("**/api/generate*"):
        page.dispatch_event(target, "drop", {"dataTransfer": transfer})
    page.wait_for_selector("text=Reading…", state="hidden")


def test_a_page_shows_each_sentences_evidence_and_fetches_nothing(
    page, writer, frontal, lateral, tmp_path
):
    study = StudyFiles(MARKUP, [(lateral, None), (frontal, None)])
    (draft,) = write_pages(writer, [study], tmp_path / "pages", "very-sensitive")
    (path,) = (tmp_path / "pages").iterdir()
    page.goto(path.as_uri())
    assert (page.text_content("#study"), page.text_content("#notice")) == (MARKUP, NOTICE)
    assert " ".join(page.locator(".sentence").all_text_contents()) == draft.report
    captions = page.locator("figcaption").all_text_contents()
    assert captions == ["frontal front.dcm", "lateral side.png"]

    box = page.locator("#frontal-map").bounding_box()
    assert box == page.locator("figure img").first.bounding_box()
    assert box["width"] / box["height"] == pytest.approx(120 / 160, abs=0.01)
    assert "not validated" in page.text_content("#legend") and not painted(page).any()
    page.check("#anyway")
    for place, sentence in enumerate(draft.sentences):
        page.locator(".sentence").nth(place).click()
        assert page.locator("#evidence .finding").count() == len(sentence.findings)
        for finding in sentence.findings[:1]:
            concept = "Not in RadLex" if finding.concept.startswith("local:") else finding.concept
            assert concept in page.text_content("#evidence")
            weights = np.ravel(finding.attention["frontal"]) / np.max([*finding.attention.values()])
            np.testing.assert_allclose(painted(page), weights, atol=0.01)

    page.fill("#sensitivity", "0")
    specific = writer.write(frontal, lateral, sensitivity="very-specific")
    assert " ".join(page.locator(".sentence").all_text_contents()) == specific.report
    assert page.errors == []
    assert [url for url in page.fetched if url[:5] != "data:"] == [path.as_uri()]


def test_a_validated_map_is_drawn_with_its_peak(page, show, writer, tmp_path):
    FORMS["png"](path := tmp_path / "turned.png", np.rot90(draw()))
    (drafts,) = writer.write_steps([StudyFiles.of([path])], writer.steps)
    shown = Shown.of(drafts, "very-sensitive")
    findings = [replace(each, validated_views=["frontal"]) for each in shown.drafts[-1].findings]
    show(shown, findings=findings)
    name = page.text_content("#legend").removeprefix("Where it is likeliest: ")
    given_x, given_y = next(each for each in findings if each.abnormality == name).peak["frontal"]
    image, peak = (page.locator(each).bounding_box() for each in ("figure img", "#frontal-peak"))
    drawn = [
        (peak[axis] + peak[length] / 2 - image[axis]) / image[length]
        for axis, length in (("x", "width"), ("y", "height"))
    ]
    assert drawn == pytest.approx([1 - given_y, given_x], abs=0.01)
    assert painted(page).max() == 1 and not page.is_visible("#anyway")


def test_evidence_and_focus_stay_in_view_at_each_size(page, show, shown):
    for width, height in ((390, 750), (600, 800), (1366, 650)):
        page.set_viewport_size({"width": width, "height": height})
        show(shown, sentences=long_report(shown), unused=["Not used: third.png."])
        for place in (-1, 0, 20):
            page.locator(".sentence").nth(place).click()
            for part in (".sentence[aria-pressed=true]", "#evidence .finding", ".film", "#unused"):
                assert page.locator(part).first.evaluate(UNCOVERED), (width, part)
        for key in ["Tab"] * 20 + ["Shift+Tab"] * 40:
            page.keyboard.press(key)
            assert page.evaluate(f"({UNCOVERED})(document.activeElement)"), width
        outline = page.evaluate("getComputedStyle(document.activeElement).outlineStyle")
        assert (outline, page.evaluate("document.documentElement.scrollWidth")) == ("solid", width)


def test_grades_differ_without_colour_and_print_dark_on_white(page, show, shown):
    page.emulate_media(color_scheme="dark")
    show(shown, sentences=long_report(shown))
    looks = page.locator(".sentence").evaluate_all(
        """all => all.map(getComputedStyle).map(style =>
            [style.fontWeight, style.fontStyle, style.textDecorationStyle].join())"""
    )
    assert len(set(looks)) == len(GRADES)
    assert page.locator("#key span").all_text_contents() == GRADES

    page.emulate_media(media="print")
    colours = page.locator(".sentence, figcaption, #legend, #step, #notice").evaluate_all(
        "all => all.map(each => getComputedStyle(each).color.match(/\\d+/g).map(Number))"
    )
    assert np.mean(colours, axis=1).max() < 130
    assert np.median(Image.open(io.BytesIO(page.screenshot())).convert("L")) > 240
    assert page.locator("#scroller").evaluate("pane => pane.scrollHeight <= pane.clientHeight")
    visible = [page.is_visible(part) for part in ("#step", "#notice", "figure img", "#copy")]
    assert visible == [True, True, True, False]


def test_the_selection_outlasts_the_slider(page, show, shown):
    show(shown)
    page.locator(".sentence[data-grade]:not([data-grade='not assessed'])").last.click()
    page.locator("#evidence .finding").last.click()
    chosen = page.locator("#evidence [aria-pressed=true] small")
    concept = chosen.text_content()
    sentence = page.text_content(".sentence[aria-pressed=true]")
    for step in "32104":
        page.fill("#sensitivity", step)
        assert chosen.text_content() == concept
    assert page.text_content(".sentence[aria-pressed=true]") == sentence


def test_drop_add_a_view_and_copy(page, url, writer, frontal, lateral, tmp_path):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(url)
    drop(page, "#drop", frontal, name="IM1")
    assert page.text_content("#add") == "Add the lateral"

    drop(page, "#add", save_dicom(tmp_path / "other", draw("lateral"), PatientID="SECRET-78"))
    assert "different patients" in page.text_content("#status") and not page.is_visible("#force")
    assert page.locator("figure").count() == 1

    drop(page, "#add", lateral, name="IM1")
    assert page.locator("figcaption b").all_text_contents() == ["frontal", "lateral"]
    assert not page.is_visible("#add") and not page.is_visible("#alert")

    page.fill("#sensitivity", "4")
    page.click("#copy")
    page.wait_for_selector("text=Copied")
    draft = writer.write(frontal, lateral, sensitivity="very-sensitive")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == str(draft).replace(NOTICE, f"Sensitivity: very sensitive.\n{NOTICE}")
    assert page.errors == []
    assert all(fetched.startswith((url, "data:")) for fetched in page.fetched)


def test_a_new_study_starts_afresh_and_a_refusal_can_be_overruled(page, url, frontal, knee):
    page.set_viewport_size({"width": 390, "height": 600})
    page.goto(url)
    drop(page, "#drop", frontal)
    page.check("#anyway")
    page.fill("#opacity", "0.1")
    page.click("summary")
    assert page.locator("#scroller").evaluate("pane => pane.scrollTop") > 0

    page.set_input_files("#files", knee)
    assert "not seem to be a chest" in page.text_content("#alert.bad")
    assert "--force" not in page.text_content("#status") and not page.is_visible("main")
    page.click("text=Read it anyway")
    assert "KNEE" in page.text_content("#notes:has(li)")
    assert page.locator("#scroller").evaluate("pane => pane.scrollTop") == 0
    assert (page.input_value("#opacity"), page.is_checked("#anyway")) == ("0.7", False)
    assert page.locator("figcaption").all_text_contents() == ["frontal knee.dcm"]


def test_two_studies_files_give_no_draft_and_an_unused_file_is_named(page, url, tmp_path):
    for name, view in {"101_pa.png": "frontal", "102_lat.png": "lateral"}.items():
        FORMS["png"](tmp_path / name, draw(view))
    page.goto(url)
    drop(page, "#drop", tmp_path / "101_pa.png", tmp_path / "102_lat.png")
    assert "different studies" in page.text_content("#status") and not page.is_visible("main")

    marked = save_dicom(tmp_path / "marked.dcm", draw(), ViewPosition="PA")
    drop(page, "#drop", tmp_path / "101_pa.png", marked)
    assert page.text_content("#study") == "marked"
    assert "101_pa.png" in page.text_content("#unused") and page.is_visible("#unused")
