"""Read a search from a request. The page and the API ask in the same way."""

from flask import abort, current_app, request

from cbir.collection import Collection
from cbir.search.hits import Hit
from cbir.search.queries import Query


def collection() -> Collection:
    return current_app.config["COLLECTION"]


def search(default_k: int) -> list[Hit]:
    """Search by the uploaded `image` files and the stored pictures named by `id`."""
    examples: list[Query] = [upload.read() for upload in request.files.getlist("image")]
    examples += [_whole_number("id", text) for text in request.values.getlist("id")]
    if not examples:
        abort(400, "Send a picture as the multipart field `image`, or a stored picture's `id`.")
    return collection().search(examples, _whole_number("k", request.values.get("k", default_k)))


def _whole_number(name: str, text: str | int) -> int:
    try:
        return int(text)
    except ValueError:
        abort(400, f"`{name}` must be a whole number.")
