"""The server-rendered page."""

from flask import Blueprint, render_template, request

from . import asking

blueprint = Blueprint("pages", __name__)

GRID_SIZE = 60


@blueprint.get("/")
def browse() -> str:
    collection = asking.collection()
    sample = collection.sample(GRID_SIZE) if collection.exists() else {}
    return render_template("search.html", sample=sample)


@blueprint.route("/search", methods=["GET", "POST"])
def search() -> str:
    upload = request.files.get("image")
    hits = asking.search(GRID_SIZE)
    return render_template("search.html", hits=hits, upload_name=upload and upload.filename)
