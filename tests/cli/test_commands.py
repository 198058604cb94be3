"""The command line's contract: exit codes, streams and JSON."""

import json
import os
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from urllib.request import ProxyHandler, build_opener

import pytest
from click.testing import CliRunner
from PIL import Image

from cbir import families
from cbir.cli import COMMANDS, main
from cbir.features.dinov2 import NETWORKS
from cbir.indexer import index


def cbir(*arguments, code=0, charset="utf-8"):
    result = CliRunner(charset).invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def lines(*arguments, code=0):
    return [json.loads(line) for line in cbir(*arguments, "--json", code=code).stdout.splitlines()]


def refusal(*arguments):
    result = cbir(*arguments, "--json", code=1)
    assert result.stdout == ""
    return result.stderr.splitlines()[-1]


@pytest.mark.parametrize("name", COMMANDS)
def test_help(name):
    assert name in cbir("--help").stdout
    assert "Usage" in cbir(name, "--help").stdout


def test_index_lists_failures_then_the_summary(photos):
    (photos / "bad.jpg").touch()
    failure, summary = lines("index", photos, "--profile", "classic")
    assert failure["path"] == str(photos / "bad.jpg")
    counts = {"indexed": 4, "unchanged": 0, "moved": 0, "missing": 0, "failed": 1}
    assert summary == {**counts, "skipped": {}}
    again = cbir("index")
    assert again.stdout == "0 indexed, 4 unchanged, 0 moved, 0 missing, 1 failed\n"
    assert "bad.jpg" in again.stderr
    [status] = lines("status")
    assert (status["pictures"], status["profile"], status["failures"]) == (4, "classic", [failure])
    assert "bad.jpg" in cbir("status").stdout


def test_search(indexed, photos, monkeypatch):
    monkeypatch.chdir(photos)
    [answer] = lines("search", "1.png", "-k", 2)
    assert (answer["query"], len(answer["hits"])) == ("1.png", 2)
    assert answer["hits"][0]["path"] == str(photos / "1.png")
    assert [line["query"] for line in lines("search", "1.png", "2.png")] == [["1.png", "2.png"]]
    each = lines("search", "2.png", "no.png", "1.png", "--each", "--threshold", 0.99)
    assert [(line["query"], len(line["hits"])) for line in each] == [
        ("2.png", 1),
        ("no.png", 0),
        ("1.png", 1),
    ]
    assert "error" in lines("search", "no.png", "--each", code=1)[0]
    assert "no.png" in refusal("search", "no.png")
    assert "nowhere/sheet.jpg" in refusal("search", "1.png", "--sheet", "nowhere/sheet.jpg")
    cbir("search", "1.png", "--sheet", "sheet.jpg")
    assert Image.open("sheet.jpg").format == "JPEG"


@pytest.mark.parametrize("charset", ["utf-8", "cp1252"])
def test_odd_names_are_printed(collection, odd_paths, charset):
    index(collection, odd_paths[0].parent, profile="classic")
    text = cbir("search", odd_paths[0], charset=charset).stdout
    assert len(text.splitlines()) == 4
    assert "caf\\xe9.png" in text
    assert "\x1b" not in text
    [answer] = lines("search", odd_paths[0])
    assert {hit["path"] for hit in answer["hits"]} == set(map(str, odd_paths))


def test_features(photos):
    assert [line["name"] for line in lines("features")] == list(families())
    [line] = lines("features", photos / "0.png", "--profile", "classic")
    assert line["features"]
    assert all(len(vector) == families()[name].size for name, vector in line["features"].items())


def test_evaluate(tmp_path, make_picture):
    for seed in range(2):
        for side_px in (64, 66):
            make_picture(tmp_path / "set" / str(seed) / f"{side_px}.png", seed, side_px)
    [report] = lines("evaluate", "retrieval", tmp_path / "set", "--profile", "classic")
    assert (report["pictures"], report["mean_average_precision"]) == (4, 1)


@pytest.mark.parametrize(
    "usage", ["nonsense", "search", "search a -k 0", "index --workers 0", "serve --port x"]
)
def test_bad_usage(usage):
    assert cbir(*usage.split(), code=2).stdout == ""


def test_jobs_that_cannot_run_name_the_remedy(photos):
    assert "cbir index" in refusal("status")
    assert "cbir index" in refusal("search", photos / "0.png")
    assert "cbir index" in refusal("evaluate", "retrieval")
    assert "check the path" in refusal("index", photos / "nowhere")
    assert "classic" in refusal("index", photos, "--profile", "nonsense")
    assert "another folder" in refusal("index", photos, "-c", photos / "0.png")


def test_a_failed_download_names_the_ways_out(photos, tmp_path, monkeypatch):
    attempts = []

    def download(*arguments, **options):
        attempts.append(arguments)
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    monkeypatch.setenv("CBIR_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("CBIR_MODEL_DIR", raising=False)
    for network in NETWORKS.values():
        monkeypatch.setattr(network._for_cpu(), "_opened", None)
    message = refusal("index", photos)
    assert "--profile classic" in message
    assert "--model-dir" in message
    assert len(attempts) == 1
    assert lines("index", photos, "--profile", "classic")[-1]["indexed"] == 4


def test_serve_refuses_a_busy_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in refusal("serve", "--port", taken.getsockname()[1])


def test_serve_refuses_a_newer_collection(indexed, monkeypatch):
    with closing(sqlite3.connect(indexed.folder / "catalogue.sqlite")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '9999'")
    monkeypatch.delattr("waitress.create_server")
    assert "newer release" in refusal("serve")


def test_serve_answers(indexed, photos):
    program = [sys.executable, "-c", "from cbir.cli import main; main()"]
    command = [*program, "serve", "--port", "0", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            url = json.loads(server.stdout.readline())["url"]
            with build_opener(ProxyHandler({})).open(f"{url}/api/search", b"id=1&k=9") as reply:
                hits = json.load(reply)["hits"]
        finally:
            server.kill()
    assert {os.path.basename(hit["path"]) for hit in hits} == set(os.listdir(photos))
