"""The main journeys, in Chromium."""

import re
import threading

import pytest
from playwright.sync_api import expect

from cbir.indexer import index

SEND_FILE = """([type, bytes]) => {
  const files = new DataTransfer();
  files.items.add(new File([new Uint8Array(bytes)], "query.png"));
  const Event = type === "drop" ? DragEvent : ClipboardEvent;
  const init = { dataTransfer: files, clipboardData: files, bubbles: true, cancelable: true };
  document.body.dispatchEvent(new Event(type, init));
}"""


def best(page):
    return page.locator(".tile .name").first


def test_browse_scroll_click_and_go_back(page):
    page.goto("/")
    expect(page.locator(".tile")).to_have_count(60)
    page.locator(".tile").last.scroll_into_view_if_needed()
    expect(page.locator(".tile")).to_have_count(73)
    page.get_by_label("Find more like 7.png").click()
    expect(best(page)).to_have_text("7.png")
    expect(page.locator(".tile")).to_have_count(60)  # The first is there before the last.
    page.locator(".tile").last.scroll_into_view_if_needed()
    expect(page.locator(".tile")).to_have_count(74)
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    assert len(download.value.path().read_text("utf-8-sig").splitlines()) == 75
    page.go_back()
    expect(page.locator("h1")).to_have_text("Your pictures")


def test_upload_see_why_and_match(page, crop):
    page.goto("/")
    page.set_input_files("#image", crop)
    page.wait_for_url("**upload=*")
    page.reload()
    expect(best(page)).to_have_text("scene.tif")
    page.locator("[data-view]").first.click()
    viewer = page.locator("#viewer")
    expect(viewer).to_contain_text("keypoints agree")
    expect(viewer).to_contain_text("640 × 480")  # noqa: RUF001
    corner = viewer.locator("polygon").evaluate("({points}) => [points[0].x, points[0].y]")
    assert corner == pytest.approx([160, 120], abs=8)
    viewer.get_by_role("link", name="Match").click()
    expect(page.locator(".heading")).to_contain_text("points agree")


def test_drop_paste_and_what_is_no_picture(page, archive):
    page.goto("/status")
    for event, name in (("drop", "3.png"), ("paste", "5.png")):
        page.evaluate(SEND_FILE, [event, list((archive / "two" / name).read_bytes())])
        expect(best(page)).to_have_text(name)
        page.wait_for_load_state()
    page.set_input_files("#image", archive / "broken.jpg")
    expect(page.locator("#toast")).to_contain_text("not a picture")


def test_drag_a_box(page, ids):
    page.goto(f"/search?id={ids['scene.tif']}")
    box = page.locator("#region").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] + 50, box["y"] + box["height"] + 50)
    page.mouse.up()
    expect(page.locator("h1")).to_have_text("Like a part of scene.tif")
    region = page.locator("[name=region]").input_value().split(",")
    assert list(map(int, region)) == pytest.approx([160, 240, 480, 240], abs=4)
    page.go_back()
    expect(page.locator("h1")).to_have_text("Like scene.tif")


def test_steer_with_the_keyboard(page, ids):
    page.goto(f"/search?id={ids['2.png']}")
    good, bad = (page.locator(".tile").nth(n).get_attribute("data-id") for n in (1, 2))
    for key in ("ArrowRight", "Space"):
        page.keyboard.press(key)
    expect(page.locator("#viewer h1")).to_have_text("2.png")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#viewer h1")).not_to_have_text("2.png")
    page.keyboard.press("Escape")
    expect(page.locator(".shot").nth(1)).to_be_focused()
    for key in ("g", "ArrowRight", "b", "r"):
        page.keyboard.press(key)
    expect(page.locator(".marks a")).to_have_count(2)
    assert page.url.endswith(f"&good={good}&bad={bad}")
    page.get_by_label("Colour").press("Home")
    expect(page).to_have_url(re.compile(f"bad={bad}&weight.colour=0$"))
    expect(page.get_by_label("Colour")).to_be_focused()


def test_filter_then_ask_in_words(page):
    page.goto("/categories")
    page.get_by_role("link", name="two").click()
    expect(page.locator(".tile")).to_have_count(36)
    page.fill("#max_side", "70")
    page.click("#apply")
    expect(page.locator(".notice")).to_contain_text("No pictures found")
    page.get_by_role("link", name="tag two").click()
    expect(page.locator(".tile")).to_have_count(36)
    page.fill("#text", "red bus")
    page.keyboard.press("Enter")
    expect(page.locator(".problem code")).to_contain_text("--profile text")


def test_a_slow_page_says_so(page, archived, monkeypatch):
    release, duplicates = threading.Event(), archived.duplicates
    monkeypatch.setattr(archived, "duplicates", lambda **kw: release.wait() and duplicates(**kw))
    page.goto("/duplicates")
    expect(page.get_by_role("progressbar")).to_be_visible()
    release.set()
    expect(page.locator(".copies .name")).to_have_text(["0.png", "twin.png"])


def test_a_token_then_the_first_pictures(page, serve, make_app, collection, photos):
    page.goto(serve(make_app(collection, token="sesame")))
    page.get_by_label("Token").fill("sesame")
    page.keyboard.press("Enter")
    expect(page.locator("main")).to_contain_text("no pictures yet")
    index(collection, photos, profile="classic")
    expect(page.locator(".tile").first).to_be_visible()


def test_every_page_fits_a_dark_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    for name in (
        "",
        "search?id=1",
        "pictures/1",
        "categories",
        "duplicates",
        "match",
        "stereo",
        "status",
    ):
        assert page.goto(f"/{name}").ok
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, name
    expect(page.get_by_role("link", name="Status")).to_be_in_viewport(ratio=1)
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 17, 22)")
