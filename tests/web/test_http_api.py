"""The JSON API, the pictures and the downloads."""

import csv
import io
import threading

import pytest
from PIL import Image

from cbir.indexer import index
from cbir.web import jobs, limits, uploads


def rows(reply):
    return list(csv.DictReader(io.StringIO(reply.data.decode("utf-8-sig"))))


def test_the_api_answers_as_search_does(client, archived, archive, form):
    path = archive / "one/2.png"
    reply = client.post("/api/search", data=form(path.read_bytes(), k="3"))
    hits = [hit.as_dict() for hit in archived.search(path, 3)]
    assert reply.json == {"query": "query.png", "hits": hits, "word_coverage": None}


@pytest.mark.parametrize(
    ("query", "options"),
    [
        ("offset=4", {"offset": 4}),
        ("weight.colour=3&weight.parts=0", {"weights": {"colour": 3, "parts": 0}}),
        ("features=gabor,sar", {"features": ["gabor", "sar"]}),
        ("good=2&good=3&bad=4", {"good": [2, 3], "bad": [4]}),
        ("region=0,0,32,32", {"region": (0, 0, 32, 32)}),
        ("threshold=0.9&label=", {"threshold": 0.9}),
        ("folder=two", {"folder": "two"}),
        ("label=one&after=2001", {"label": "one", "after": "2001"}),
        ("min_side=70&max_side=90", {"min_side": 70, "max_side": 90}),
        ("near=1,2,3", {"near": (1, 2, 3)}),
    ],
)
def test_options_reach_the_library(client, archived, query, options):
    hits = [hit.as_dict() for hit in archived.search(5, **options)]
    assert client.get(f"/api/search?id=5&{query}").json["hits"] == hits


def test_bad_requests_are_explained(client, form):
    fields = [
        *("k=0", "k=many", f"k={limits.RESULTS + 1}", f"offset={limits.RESULTS}", "offset=-1"),
        *("id=x", f"id={10**30}", "good=x", "region=1,2", "near=91,0,1", "threshold=nan"),
        *("weight.colour=-1", "weight.smell=1", "after=soon", "label=none", "text=boat"),
        "&".join(f"id={n}" for n in range(2, limits.EXAMPLES + 2)),
        "&".join(f"bad={n}" for n in range(1, limits.MARKS + 2)),
    ]
    for field in fields:
        reply = client.get(f"/api/search?id=1&{field}")
        assert (reply.status_code, list(reply.json)) == (400, ["error"]), field
        page = client.get(f"/search?id=1&{field}")
        assert page.status_code == 400 and "notice problem" in page.text, field
    for url in ("/api/search", "/api/uploads"):
        for data in ({}, form(b""), form(b"text")):
            reply = client.post(url, data=data)
            assert (reply.status_code, list(reply.json)) == (400, ["error"])


def test_what_is_not_there(client):
    pictures = [f"pictures/{n}{end}" for n in (0, 10**30) for end in ("", "/image", "/thumbnail")]
    for url in (*pictures, "search?id=999", f"uploads/{'a' * 32}", "search?upload=..", "nothing"):
        reply = client.get(f"/api/{url}")
        assert (reply.status_code, list(reply.json)) == (404, ["error"]), url
    assert "GET" in client.post("/api/status").headers["Allow"]


def test_an_upload_is_shared_among_processes(client, make_app, archived, crop, form):
    key = client.post("/api/uploads", data=form(crop.read_bytes())).json["upload"]
    other = make_app(archived).test_client()
    assert other.get(f"/api/search?upload={key}").json["hits"][0]["path"].endswith("scene.tif")
    assert Image.open(io.BytesIO(other.get(f"/api/uploads/{key}?side=100").data)).size == (100, 75)


@pytest.mark.parametrize(("limit", "value", "kept"), [("MOST_FILES", 2, 2), ("MOST_BYTES", 1, 1)])
def test_uploads_are_bounded(tmp_path, photos, monkeypatch, limit, value, kept):
    monkeypatch.setattr(uploads, limit, value)
    store = uploads.Uploads(tmp_path / "uploads")
    keys = [store.add(path.read_bytes()) for path in photos.iterdir()]
    assert len(list(store.folder.iterdir())) == kept
    assert store.read(keys[-1])


def test_listings(client, archived, ids):
    listed = client.get("/api/pictures?k=2&offset=1&label=two").json["pictures"]
    assert listed == [vars(entry) for entry in archived.browse(2, 1, label="two")]
    assert len(client.get(f"/api/pictures/{ids['0.png']}").json["paths"]) == 2
    assert client.get("/api/categories").json == {"labels": {"one": 36, "two": 36}, "keywords": {}}
    assert client.get("/api/status").json["failures"][0]["path"].endswith("broken.jpg")
    assert rows(client.get("/api/failures.csv"))[0]["path"].endswith("broken.jpg")


def test_any_format_is_served_as_jpeg(client, ids):
    picture = Image.open(io.BytesIO(client.get(f"/api/pictures/{ids['scene.tif']}/image").data))
    assert (picture.format, picture.size) == ("JPEG", (640, 480))


def test_a_thumbnail_is_kept_only_under_its_contents_name(client, archived):
    reply = client.get("/api/pictures/1/thumbnail")
    assert (reply.mimetype, reply.data) == ("image/jpeg", archived.thumbnail(1))
    again = client.get(reply.request.path, headers={"If-None-Match": reply.headers["ETag"]})
    assert again.status_code == 304
    own, other = (archived.store().catalogue.sha256(id_)[:8].hex() for id_ in (1, 2))
    assert f"/1/thumbnail?v={own}" in client.get("/pictures/1").text
    assert client.get(f"{reply.request.path}?v={own}").cache_control.immutable
    assert client.get(f"{reply.request.path}?v={other}").cache_control.no_cache


def test_hits_as_csv(client, archived):
    table = rows(client.get("/api/search.csv?id=3&k=5"))
    assert [(row["path"], float(row["score"])) for row in table] == [
        (hit.path, hit.score) for hit in archived.search(3, 5)
    ]


def test_match(client, crop, ids):
    data = {"a": (io.BytesIO(crop.read_bytes()), "a.png"), "b": ids["scene.tif"], "points": 1}
    found = client.post("/api/match", data=data).json
    assert [row[2] for row in found["matrix"]] == pytest.approx([160, 120, 1], abs=1)
    assert len(found["points_a"]) == found["inliers"]
    assert client.get("/api/match?a=1").status_code == 400


def test_ranking(client, patient):
    assert client.get("/api/ranking").json["classes"] == 2
    assert "Mutual information" in client.get("/ranking").text


def test_duplicates_notice_new_pictures(make_app, indexed, photos, make_picture, patient):
    client = make_app(indexed).test_client()
    assert client.get("/api/duplicates").json == {"total": 0, "groups": []}
    assert "No duplicates" in client.get("/duplicates").text
    make_picture(photos / "again.png", 0)
    index(indexed, photos)
    assert client.get("/api/duplicates").json["total"] == 1
    assert [row["relation"] for row in rows(client.get("/api/duplicates.csv"))] == [
        "best",
        "identical",
    ]


def test_slow_work_runs_once_and_is_delivered_though_outdated(monkeypatch):
    running, release, runs = jobs.CachedJobs(), threading.Event(), []

    def work(on_progress):
        release.wait()
        runs.append(1)
        return len(runs)

    monkeypatch.setattr(jobs, "PATIENCE_SECONDS", 0)
    with pytest.raises(jobs.UnfinishedError):
        running.result("job", 1, work)
    release.set()
    monkeypatch.setattr(jobs, "PATIENCE_SECONDS", None)
    assert [running.result("job", 2, work) for _ in range(3)] == [1, 2, 2]
    assert running.result("job", 3, work, any_version=True) == 2


def test_odd_names_stay_text(make_app, collection, odd_paths, form, patient):
    for path in odd_paths:
        path.with_name(f"copy {path.name}").write_bytes(path.read_bytes())
        path.with_name(f"broken {path.name}").write_bytes(b"")
    index(collection, odd_paths[0].parent, profile="classic")
    client = make_app(collection).test_client()
    for url in ("/", "/search?id=1", "/duplicates", "/status", "/api/search.csv?id=1"):
        text = client.get(url).text
        assert "caf\\xe9.png" in text and "写真 ü.png" in text and "\x1b" not in text
        assert "<img src=x" not in text or url.endswith(".csv?id=1")
    for url in (f"{page}{n}" for n in range(1, 5) for page in ("/pictures/", "/match?a=")):
        reply = client.get(url)
        assert reply.status_code == 200 and "<img src=x" not in reply.text
    assert "<img src=x" not in client.get("/?folder=<img src=x>&text=<img src=x>").text
    hits = client.post("/api/search", data=form(odd_paths[0].read_bytes())).json["hits"]
    assert {hit["path"] for hit in hits} > set(map(str, odd_paths))


def test_an_upload_needs_no_script(client, crop, form):
    page = client.post("/search", data=form(crop.read_bytes()), follow_redirects=True)
    assert "upload" in page.request.args and "scene.tif" in page.text
