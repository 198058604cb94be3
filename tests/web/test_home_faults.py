"""A part of the home page that fails gives a message, or is left out."""

import pytest

from cbir import CbirError


@pytest.fixture
def failing(archived, monkeypatch):
    def fail(*arguments, **options):
        raise CbirError("The model is not here.")

    return lambda method: monkeypatch.setattr(archived, method, fail)


def test_pictures_are_shown_though_the_groups_fail(client, failing, patient):
    failing("groups")
    home = client.get("/")
    assert (home.status_code, "newest first" in home.text) == (200, True)
    assert "The model is not here." in client.get("/groups").text


def test_a_failure_after_the_pictures_were_listed_is_explained(client, failing):
    failing("overview")
    home = client.get("/")
    assert (home.status_code, "The model is not here." in home.text) == (400, True)
