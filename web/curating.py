"""Groups, varied subsets and the audit: their pages, and their routes under `/api`."""

from collections import Counter
from dataclasses import replace

from flask import Blueprint, Response, g, jsonify, render_template

from cbir._util.options import Option
from cbir.curation.audit import FROM_FOLDERS, ISSUE, ISSUES, Doubt
from cbir.curation.groups import DIVERSE, Group, group_with
from cbir.errors import CbirError
from cbir.search.browsing import Entry
from cbir.search.filters import FILTERS

from . import changes, display, fields, parameters, served
from .jobs import UnfinishedError
from .operations import PREFIX, operation

blueprint = Blueprint("curating", __name__)

GROUPS_PER_PAGE, TILES_PER_GROUP, TILES = 20, 12, 120
GROUPS_AT_HOME = 24
#: Finding groups takes 1 KB for each picture, so a larger collection waits to be asked.
MOST_PICTURES_AT_HOME = 250_000
MEMBER = Option(fields.ID, "Only the group that has this picture.", name="with")
COUNT = replace(DIVERSE, name="k", required=True)


def _groups() -> list[Group]:
    """Tags do not move them, and they are not found again for each batch of an indexer."""
    collection = served.collection()
    is_kept = bool(g.get("indexing")) or fields.value(parameters.OFFSET) > 0
    return served.current().jobs.result(
        "groups", collection.pictures_version(), collection.groups, any_version=is_kept
    )


def _doubts() -> list[Doubt]:
    collection, from_folders = served.collection(), fields.value(FROM_FOLDERS)
    return served.current().jobs.result(
        f"audit {from_folders}",
        collection.version(),
        lambda on_progress: collection.audit(from_folders=from_folders, on_progress=on_progress),
        any_version=fields.value(parameters.OFFSET) > 0,
    )


def _with_issue(doubts: list[Doubt]) -> list[Doubt]:
    wanted = set(fields.value(ISSUE) or ISSUES)
    return [doubt for doubt in doubts if wanted.intersection(doubt.issues)]


@blueprint.app_template_global()
def groups_at_home(pictures: int) -> list[Group] | None:
    """None while they are being found, which the home page does not wait for."""
    if pictures > MOST_PICTURES_AT_HOME:
        return []
    try:
        return _groups()[:GROUPS_AT_HOME]
    except UnfinishedError:
        changes.note_outdated()
        return None
    except CbirError:  # As without the text model that names them. Their own page says why.
        return []


@blueprint.get("/groups")
def groups_page() -> str:
    if served.status() is None:
        return render_template("welcome.html")
    everything, member, entries = _groups(), fields.value(MEMBER), served.collection().entries
    if member is None:
        groups, more = display.paged(everything, GROUPS_PER_PAGE)
        shown = [(group, entries(group.ids[:TILES_PER_GROUP])) for group in groups]
    else:
        ids, more = display.paged((group := group_with(everything, member)).ids, TILES)
        shown = [(group, entries(ids))]
    return render_template(
        "groups.html", shown=shown, next=more, total=len(everything), is_one=member is not None
    )


@blueprint.get("/audit")
def audit_page() -> str:
    if served.status() is None:
        return render_template("welcome.html")
    doubts = list({doubt.id: doubt for doubt in _doubts()}.values())
    counts = Counter(issue for doubt in doubts for issue in doubt.issues)
    page, more = display.paged(_with_issue(doubts), TILES)
    return render_template(
        "audit.html",
        total=len(doubts),
        counts={issue: counts[issue] for issue in ISSUES if counts[issue]},
        tiles=served.collection().entries([doubt.id for doubt in page]),
        notes={doubt.id: _note(doubt) for doubt in page},
        next=more,
        from_folders=fields.value(FROM_FOLDERS),
    )


def _note(doubt: Doubt) -> str:
    if doubt.suggestion:
        return f"like {display.file_name(doubt.suggestion)}"
    return ", ".join(doubt.issues)


@blueprint.get(f"{PREFIX}/groups")
@operation(returns={"groups": [Group]}, background=True)
def groups() -> Response:
    """List the groups that the pictures fall into, the largest first."""
    return jsonify(groups=_groups())


@blueprint.get(f"{PREFIX}/diverse")
@operation(COUNT, *FILTERS.values(), returns={"pictures": [Entry]})
def diverse() -> Response:
    """Pick pictures that differ from each other."""
    return jsonify(
        pictures=served.collection().diverse(fields.value(COUNT), **parameters.filters())
    )


@blueprint.get(f"{PREFIX}/audit")
@operation(ISSUE, FROM_FOLDERS, returns={"doubts": [Doubt]}, background=True)
def audit() -> Response:
    """List blurry, dark, bright, blank, tiny, outlying and probably mislabelled pictures."""
    return jsonify(doubts=_with_issue(_doubts()))
