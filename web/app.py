"""The application factory."""

import os

from flask import Flask, Response, jsonify, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import BadRequest, HTTPException, RequestEntityTooLarge

from cbir.collection import Collection
from cbir.errors import CbirError
from cbir.files import printable

from . import api, pages

UPLOAD_LIMIT_BYTES = 256 << 20
CONTENT_POLICY = "default-src 'self'; img-src 'self' blob:; frame-ancestors 'none'"


def create_app(collection: Collection | None = None) -> Flask:
    """A WSGI application that answers on this computer's own names only."""
    app = Flask(__name__)
    app.config["COLLECTION"] = collection or Collection()
    app.config["MAX_CONTENT_LENGTH"] = UPLOAD_LIMIT_BYTES
    # Any other name would let a web site read the archive by pointing its own name here.
    app.config["TRUSTED_HOSTS"] = ["localhost", "127.0.0.1"]
    app.add_template_filter(printable)
    app.add_template_filter(os.path.basename)
    app.register_blueprint(pages.blueprint)
    app.register_blueprint(api.blueprint)
    app.register_error_handler(HTTPException, _show_error)
    app.register_error_handler(CbirError, lambda error: _show_error(BadRequest(str(error))))
    app.after_request(_restrict)
    return app


def _show_error(error: HTTPException) -> ResponseReturnValue:
    message = error.description
    if isinstance(error, RequestEntityTooLarge):
        message = f"An upload may be {UPLOAD_LIMIT_BYTES >> 20} MB at most."
    if request.blueprint == pages.blueprint.name:
        return render_template("search.html", error=message), error.code or 500
    return jsonify(error=message), error.code or 500


def _restrict(response: Response) -> Response:
    response.headers["Content-Security-Policy"] = CONTENT_POLICY
    response.headers["Cross-Origin-Resource-Policy"] = "same-origin"
    response.headers["X-Content-Type-Options"] = "nosniff"
    return response
