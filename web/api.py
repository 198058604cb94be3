"""The JSON API."""

from collections.abc import Sequence
from typing import Any

from flask import Blueprint, Response, abort, jsonify, request

from . import asking, fields, reconstructing, reports, served

blueprint = Blueprint("api", __name__, url_prefix="/api")

HITS = 10
LISTED = 100


@blueprint.route("/search", methods=["GET", "POST"])
def search() -> Response:
    hits = asking.search(HITS)
    names = [upload.filename for upload in request.files.getlist("image")]
    names += [*map(str, asking.references()), *fields.texts("text")]
    return jsonify(query=names[0] if len(names) == 1 else names, hits=[h.as_dict() for h in hits])


@blueprint.post("/uploads")
def upload() -> tuple[Response, int]:
    if "image" not in request.files:
        abort(400, "Send a picture as the multipart field `image`.")
    return jsonify(upload=served.current().uploads.add(request.files["image"].read())), 201


@blueprint.get("/pictures")
def pictures() -> Response:
    entries = served.collection().browse(fields.k(LISTED), fields.offset(), **asking.filters())
    return jsonify(pictures=entries)


@blueprint.get("/pictures/<int:picture_id>")
def details(picture_id: int) -> Response:
    return jsonify(served.collection().details(picture_id))


@blueprint.get("/categories")
def categories() -> Response:
    collection = served.collection()
    return jsonify(labels=collection.status().labels, keywords=collection.keywords())


@blueprint.get("/duplicates")
def duplicates() -> Response:
    groups = reports.duplicates()
    return jsonify(total=len(groups), groups=[{"copies": group} for group in _page(groups)])


@blueprint.get("/ranking")
def ranking() -> Response:
    found = dict(vars(reports.ranking()))
    found["selected"] = found.pop("profile").selection
    return jsonify(found)


@blueprint.route("/match", methods=["GET", "POST"])
def match() -> Response:
    found = asking.match_pair()
    points = {"points_a": found.points_a.tolist(), "points_b": found.points_b.tolist()}
    return jsonify(found.as_dict() | (points if fields.flag("points") else {}))


@blueprint.route("/stereo", methods=["GET", "POST"])
def stereo() -> Response:
    return jsonify(reconstructing.surface())


@blueprint.get("/status")
def status() -> Response:
    return jsonify(served.collection().status())


def _page(items: Sequence[Any]) -> Sequence[Any]:
    return items[fields.offset() :][: fields.k(LISTED)]
