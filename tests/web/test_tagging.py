"""Tags over HTTP and on the page."""

import re

import pytest
from playwright.sync_api import expect

import cbir
from cbir.indexer import index


@pytest.fixture
def page(serve, make_app, collection, archive, visit):
    index(collection, archive, profile="classic")
    return visit(serve(make_app(collection)))


@pytest.mark.databases
def test_the_api_tags_while_an_indexer_runs(make_app, indexed):
    client = make_app(indexed).test_client()

    def post(route, **fields):
        reply = client.post(f"/api/tags/{route}", json=fields)
        assert reply.status_code == 200, reply.json
        return reply.json

    with cbir.Collection() as other, other.store().writing():
        assert post("add", name=["trips/Rome", "2020"], id=[1, 2])["pictures"] == 2
        post("add", name="rest", all=True, label="trips", **{"except": 1})
        post("remove", name="2020", id=1)
        post("reject", name="2020", id=3)
        renamed = post("rename", name="trips", to="travel")
        post("delete", name="2020")
    assert client.get("/api/tags").json["tags"] == {"rest": 1, "travel": 2, "travel/Rome": 2}
    post("undo")
    post("undo", change=renamed["id"])
    assert [tag["name"] for tag in post("of", id=2)["tags"]] == ["2020", "rest", "trips/Rome"]
    assert len(client.get("/api/tags/history").json["changes"]) == 4
    assert indexed.tags.rejected("2020") == [1, 3]


def test_unclear_requests_change_nothing(make_app, indexed):
    client = make_app(indexed).test_client()
    for query in ("name=a", "id=1", "name=/&id=1", "name=a&id=1&all=1", "name=a&id=1&min_side=999"):
        assert client.post(f"/api/tags/add?{query}").status_code == 400, query
    assert client.post("/api/tags/add?name=a&id=1&id=99").status_code == 404
    reader = make_app(indexed, read_only=True).test_client()
    assert reader.post("/api/tags/add?name=a&id=1").status_code == 403
    assert "data-select" in client.get("/").text and "data-select" not in reader.get("/").text
    assert indexed.tags.counts() == {}


def test_select_tag_rename_and_undo(page, collection):
    page.goto("/")
    page.locator("[data-select]").nth(1).click()
    page.locator(".shot").nth(4).click(modifiers=["Shift"])
    page.locator(".shot").nth(2).click()
    expect(page.locator("#selected")).to_have_text("3 pictures")
    page.locator("#selection").get_by_label("Tag", exact=True).fill("<b>a</b> & b")
    page.keyboard.press("Enter")
    expect(page.locator(".tile-tags:not(:empty)")).to_have_text(["<b>a</b> & b"] * 3)
    page.get_by_role("button", name="Undo").click()
    expect(page.locator(".tile-tags:not(:empty)")).to_have_count(0)

    page.get_by_role("button", name="Select all").click()  # More than are loaded.
    page.locator(".shot").first.click()
    for key in ("t", *"sea", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#done")).to_contain_text("72 pictures")
    page.goto("/categories")
    page.get_by_label("Rename sea").click()
    page.get_by_label("New name").fill("coast")
    page.keyboard.press("Enter")
    expect(page.locator(".categories a")).to_have_text(re.compile(r"coast\s+72 pictures"))
    page.reload()
    page.get_by_role("button", name="Undo: rename").click()
    expect(page.locator(".categories strong")).to_have_text("sea")

    page.goto("/?label=sea&folder=one")
    for key in ("ArrowRight", "Shift+ArrowRight", "t", *"sea", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#done")).to_contain_text("remove “sea” (2 pictures)")
    expect(page.locator("#selection")).to_be_hidden()
    left = collection.overview(label="sea", folder="one").pictures
    expect(page.locator(".tile")).to_have_count(left)

    page.locator("[data-view]").first.click()
    page.get_by_label("A tag for this picture").fill("calm")
    page.keyboard.press("Enter")
    expect(page.locator(".picture-tags a")).to_have_text(["calm", "sea"])
    page.get_by_label("Remove the tag sea").click()
    expect(page.locator(".picture-tags a")).to_have_text(["calm"])


def test_all_results_of_a_search_are_its_good_hits(serve, make_app, archived, visit):
    page = visit(serve(make_app(archived)))
    good = {hit.id for hit in archived.search(1, 99) if hit.is_good}
    page.goto("/search?id=1")
    page.get_by_role("button", name="Select the good hits").click()
    expect(page.locator("#selected")).to_contain_text(f"{len(good)} picture")
    assert 0 < len(good) < 60
