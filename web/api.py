"""The JSON API."""

from typing import Any

from flask import Blueprint, Response, abort, request

from . import asking

blueprint = Blueprint("api", __name__, url_prefix="/api")


@blueprint.post("/search")
def search() -> dict[str, Any]:
    hits = asking.search(default_k=10)
    names = [upload.filename for upload in request.files.getlist("image")]
    names += request.values.getlist("id")
    return {"query": names[0] if len(names) == 1 else names, "hits": [h.as_dict() for h in hits]}


@blueprint.get("/pictures/<int:picture_id>/thumbnail")
def thumbnail(picture_id: int) -> Response:
    jpeg = asking.collection().thumbnail(picture_id) or abort(404, "There is no such picture.")
    response = Response(jpeg, mimetype="image/jpeg")
    # Checked on each use, because another collection may be served at this address tomorrow.
    response.cache_control.no_cache = True
    response.add_etag()
    response.make_conditional(request)
    return response
