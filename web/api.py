"""The JSON API. `operations` shows how to add a route."""

from dataclasses import replace

from flask import Blueprint, Response, jsonify

from cbir import Coverage
from cbir._util.options import FLAG, TEXT, Option
from cbir.collection import Status
from cbir.search.browsing import Details, Entry
from cbir.search.filters import FILTERS
from cbir.search.hits import Hit
from cbir.search.options import OPTIONS
from cbir.search.overview import Folder

from . import fields, parameters, reconstructing, reports, served
from .operations import PREFIX, operation

blueprint = Blueprint("api", __name__, url_prefix=PREFIX)

HITS = 10
LISTED = 100

IMAGE = replace(parameters.IMAGES, help="The picture.", repeated=False, required=True)
POINTS = Option(FLAG, "Add the inliers, as `points_a` and `points_b`.", name="points")
PAGING = parameters.paging(LISTED)
BROWSING = parameters.browse_fields(LISTED)
MONTHS = Option(FLAG, "Count each month, rather than each year.", name="months", default=False)
LIKE = Option(TEXT, "Suggest folders at any depth for this part of a name.", name="like")


@blueprint.route("/search", methods=["GET", "POST"])
@operation(
    *parameters.search_fields(HITS),
    returns={"query": str | list[str], "hits": [Hit], "word_coverage": Coverage | None},
)
def search() -> Response:
    """Find the pictures most like some examples or words."""
    hits = parameters.search(HITS)
    names = [upload.filename for upload in fields.value(parameters.IMAGES)]
    names += [*map(str, parameters.references()), *filter(None, [fields.value(OPTIONS["text"])])]
    names += fields.value(OPTIONS["colour"])
    return jsonify(
        query=names[0] if len(names) == 1 else names,
        hits=[hit.as_dict() for hit in hits],
        word_coverage=hits.word_coverage,
    )


@blueprint.post("/uploads")
@operation(IMAGE, returns={"upload": str}, status=201, only_reads=True)
def upload() -> tuple[Response, int]:
    """Keep a picture for a while, and return its key for later requests."""
    return jsonify(upload=served.current().uploads.add(fields.value(IMAGE).read())), 201


@blueprint.get("/pictures")
@operation(*BROWSING, parameters.BY_DATE, returns={"pictures": [Entry]})
def pictures() -> Response:
    """List one path of each picture, the latest to be indexed first."""
    chosen = fields.values([*BROWSING, parameters.BY_DATE])
    return jsonify(pictures=served.collection().browse(**chosen))


@blueprint.get("/timeline")
@operation(*FILTERS.values(), MONTHS, returns={"pictures": int, "timeline": dict[str, int]})
def timeline() -> Response:
    """Count the pictures that pass the filters, in all and by date."""
    found = parameters.overview()
    return jsonify(pictures=found.pictures, timeline=found.timeline(months=fields.value(MONTHS)))


@blueprint.get("/folders")
@operation(*FILTERS.values(), LIKE, returns={"folders": [Folder]})
def folders() -> Response:
    """List the folders inside `folder`, or the topmost ones, with their counts."""
    found, like = parameters.overview(), fields.value(LIKE)
    return jsonify(folders=found.folders_like(like) if like else found.folders())


@blueprint.get("/files")
@operation(*BROWSING, returns={"files": [Entry]})
def files() -> Response:
    """List every path of each picture, in order of path."""
    return jsonify(files=list(served.collection().files(**fields.values(BROWSING))))


@blueprint.get("/pictures/<int:picture_id>")
@operation(returns=Details)
def details(picture_id: int) -> Response:
    """Get all that the collection knows of one picture."""
    return jsonify(served.collection().details(picture_id))


@blueprint.get("/categories")
@operation(returns={"labels": dict[str, int], "keywords": dict[str, int]})
def categories() -> Response:
    """Count the pictures that have each label and each keyword."""
    collection = served.collection()
    return jsonify(labels=collection.tags.counts(parents=False), keywords=collection.keywords())


@blueprint.get("/ranking")
@operation(background=True)
def ranking() -> Response:
    """Rank the features by what they tell about the collection's labels."""
    return jsonify(reports.ranking().as_dict())


@blueprint.route("/match", methods=["GET", "POST"])
@operation(*parameters.PAIR, parameters.MODEL, POINTS)
def match() -> Response:
    """Find the geometry between two pictures."""
    found, thumbnails = parameters.match_pair()
    points = {"points_a": found.points_a.tolist(), "points_b": found.points_b.tolist()}
    return jsonify(
        found.as_dict() | {"thumbnails": thumbnails} | (points if fields.value(POINTS) else {})
    )


@blueprint.route("/stereo", methods=["GET", "POST"])
@operation(*reconstructing.FIELDS, background=True)
def stereo() -> Response:
    """Turn a stereo pair into a disparity map and a point cloud."""
    return jsonify(reconstructing.surface())


@blueprint.get("/status")
@operation(returns=Status)
def status() -> Response:
    """Get what the collection holds, and what could not be read."""
    return jsonify(served.collection().status())
