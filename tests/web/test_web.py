"""The page and the API."""

import io
import re

import pytest

from cbir.indexer import index
from cbir.web import create_app


@pytest.fixture
def client(collection):
    return create_app(collection).test_client()


def upload(content, name="query.png", **fields):
    return {"image": (io.BytesIO(content), name), **fields}


def names(page):
    return re.findall(r'class="name">(.*?)<', page.text)


def test_the_api_answers_as_search_does(client, indexed, photos):
    reply = client.post("/api/search", data=upload((photos / "2.png").read_bytes(), k="3"))
    hits = [hit.as_dict() for hit in indexed.search(photos / "2.png", 3)]
    assert reply.json == {"query": "query.png", "hits": hits}


def test_upload_then_click(client, indexed, photos):
    assert sorted(names(client.get("/"))) == ["0.png", "1.png", "2.png", "3.png"]
    page = client.post("/search", data=upload((photos / "2.png").read_bytes()))
    assert names(page)[0] == "2.png"
    links = re.findall(r'href="(/search[^"]+)', page.text)
    assert names(client.get(links[1]))[0] == names(page)[1]
    for url in re.findall(r'(?:src|href)="([^"]+)', page.text):
        with client.get(url) as reply:
            assert reply.status_code == 200


def test_thumbnails(client, indexed):
    reply = client.get("/api/pictures/1/thumbnail")
    assert (reply.mimetype, reply.data) == ("image/jpeg", indexed.thumbnail(1))
    again = client.get(
        "/api/pictures/1/thumbnail", headers={"If-None-Match": reply.headers["ETag"]}
    )
    assert again.status_code == 304
    assert client.get(f"/api/pictures/{10**30}/thumbnail").status_code == 404


def test_bad_requests_are_explained(client, indexed):
    for url, marker in (("/api/search", '"error"'), ("/search", 'role="alert"')):
        ids = [{"id": id_} for id_ in ("x", "99", "-1", "9" * 30)]
        ks = [{"id": "1", "k": k} for k in ("0", "many")]
        for form in ({}, upload(b""), upload(b"text"), *ids, *ks):
            reply = client.post(url, data=form)
            assert reply.status_code == 400
            assert marker in reply.text


def test_too_large_an_upload(client):
    client.application.config["MAX_CONTENT_LENGTH"] = 100
    for url in ("/api/search", "/search"):
        reply = client.post(url, data=upload(bytes(200)))
        assert reply.status_code == 413
        assert "at most" in reply.text


def test_odd_names_stay_text(client, collection, odd_paths):
    index(collection, odd_paths[0].parent, profile="classic")
    content = odd_paths[0].read_bytes()
    for page in (client.get("/"), client.post("/search", data=upload(content, "<img src=x>"))):
        assert "<img src=x" not in page.text
        assert {"caf\\xe9.png", "写真 ü.png"} < set(names(page))
    hits = client.post("/api/search", data=upload(content)).json["hits"]
    assert {hit["path"] for hit in hits} == set(map(str, odd_paths))


@pytest.mark.parametrize("url", ["/", "/search?id=1", "/api/pictures/1/thumbnail"])
def test_only_this_computers_names_are_answered(client, indexed, url):
    assert client.get(url, headers={"Host": "127.0.0.1:8000"}).status_code == 200
    assert client.get(url, headers={"Host": "elsewhere.example"}).status_code == 400


def test_the_page_waits_for_a_collection(client, collection, photos):
    assert "no pictures yet" in client.get("/").text
    index(collection, photos, profile="classic")
    assert len(names(client.get("/"))) == 4
