"""Groups, the audit and teaching, over HTTP and in the browser."""

import threading

import pytest
from kinds import draw, draw_all, kind_of

from cbir.indexer import index
from cbir.web import jobs

pytestmark = pytest.mark.usefixtures("patient")


@pytest.fixture
def kinds(collection, tmp_path):
    """Each picture's kind, by id."""
    draw_all(tmp_path / "kinds", {"red": 14, "green": 8, "blue": 8})
    draw("blue", 99).point(lambda level: level // 5).save(tmp_path / "kinds/blue/night.png")
    index(collection, tmp_path / "kinds", profile="classic")
    return {entry.id: kind_of(entry.path) for entry in collection.files()}


def test_the_api_gives_what_the_library_does(make_app, collection, kinds):
    client = make_app(collection).test_client()
    groups = client.get("/api/groups").json["groups"]
    assert [group["paths"] for group in groups] == [group.paths for group in collection.groups()]
    assert [doubt["issues"] for doubt in client.get("/api/audit").json["doubts"]] == [["dark"]]
    assert client.get("/api/audit?issue=tiny").json == {"doubts": []}
    picked = client.get("/api/diverse?k=4").json["pictures"]
    assert [entry["id"] for entry in picked] == [entry.id for entry in collection.diverse(4)]

    name, red = {"name": "<b>warm"}, groups[0]["ids"]
    assert "no example yet" in client.get("/api/teach", query_string=name).json["error"]
    assert "needs an example" in client.get("/teach", query_string=name).text
    client.post("/api/teach/answer", json={**name, "yes": red[:5], "no": groups[1]["ids"][:2]})
    lesson = client.get("/api/teach", query_string={**name, "k": 3}).json
    assert (lesson["yes"], lesson["no"], len(lesson["questions"])) == (5, 2, 3)
    assert client.post("/api/teach/apply", json=name).json["pictures"] == 14
    assert client.get("/api/teach/applied").json == {"categories": ["<b>warm"], "models": []}
    for url in ("/teach?name=<b>warm", "/categories", "/groups", f"/groups?with={red[0]}"):
        assert "&lt;b&gt;warm" in (text := client.get(url).text)
        assert "<b>warm" not in text
    assert "night.png" in client.get("/audit").text
    assert client.get("/groups?with=999").status_code == 404

    reader = make_app(collection, read_only=True).test_client()
    assert reader.post("/api/teach/stop", json=name).status_code == 403
    assert "answer-yes" not in reader.get("/teach", query_string=name).text
    client.post("/api/teach/stop", json=name)
    assert client.get("/api/teach/applied").json["categories"] == []


def test_the_home_page_is_fetched_again_until_it_has_the_groups(
    make_app, collection, kinds, monkeypatch
):
    release, groups = threading.Event(), collection.groups
    monkeypatch.setattr(collection, "groups", lambda _: release.wait() and groups())
    client = make_app(collection).test_client()
    current = f'data-version="{client.get("/api/changes").json["version"]}"'
    monkeypatch.setattr(jobs, "PATIENCE_SECONDS", 0)
    waiting = client.get("/").text
    release.set()
    assert "Finding groups" in waiting
    assert current not in waiting
    monkeypatch.setattr(jobs, "PATIENCE_SECONDS", None)
    assert current in client.get("/").text


def test_from_a_group_to_a_category_by_key_and_touch(serve, make_app, visit, collection, kinds):
    from playwright.sync_api import expect

    page = visit(serve(make_app(collection)), has_touch=True)
    page.goto("/")
    page.locator("#groups li a").first.click()
    page.wait_for_url("**/groups?with=*")
    expect(page.locator(".tile")).to_have_count(14)
    page.locator("[data-select]").first.dispatch_event("click")
    page.fill("#tag", "warm")
    page.click("#selection [data-then]")
    page.wait_for_url("**/teach?name=warm")
    yes, no = 1, 0
    for number in range(6):
        expect(page.locator("#tally")).to_contain_text(f"{yes} yes and {no} no")
        is_red = kinds[int(page.get_attribute("[data-question]", "data-question"))] == "red"
        if number % 2:
            page.tap("#answer-yes" if is_red else "#answer-no")
        else:
            page.keyboard.press("y" if is_red else "n")
        yes, no = yes + is_red, no + (not is_red)
    expect(page.locator("#tally")).to_contain_text(f"{yes} yes and {no} no")
    page.click("#apply")
    expect(page.locator("#apply")).to_have_text("Apply again")
    assert [kinds[entry.id] for entry in collection.files(label="warm")] == ["red"] * 14
