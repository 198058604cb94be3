"""Read typed values from a request's query string or form. An empty field is an absent one."""

import math

from flask import abort, request

from . import limits

#: What fits in a database's integer, with room to add `k`.
LARGEST_NUMBER = 2**62


def text(name: str) -> str | None:
    return request.values.get(name, "").strip() or None


def texts(name: str) -> list[str]:
    """A repeated field, without its repeats."""
    return list(dict.fromkeys(filter(None, request.values.getlist(name))))


def flag(name: str) -> bool:
    return text(name) not in (None, "0", "false")


def to_whole(name: str, value: str) -> int:
    try:
        found = int(value)
    except ValueError:
        abort(400, f"`{name}` must be a whole number.")
    if abs(found) > LARGEST_NUMBER:
        abort(400, f"`{name}` is out of range.")
    return found


def whole(name: str) -> int | None:
    value = text(name)
    return None if value is None else to_whole(name, value)


def bounded(name: str, default: int, least: int, most: int) -> int:
    value = whole(name)
    if value is not None and not least <= value <= most:
        abort(400, f"`{name}` must be from {least} to {most:,}.")
    return default if value is None else value


def k(default: int) -> int:
    return bounded("k", default, 1, limits.RESULTS)


def offset() -> int:
    return bounded("offset", 0, 0, 10**9)


def numbers(name: str, form: str) -> tuple[float, ...] | None:
    """As many numbers, between commas, as `form` has."""
    if (value := text(name)) is None:
        return None
    try:
        found = tuple(map(float, value.split(",")))
    except ValueError:
        found = ()
    if len(found) != form.count(",") + 1 or not all(map(math.isfinite, found)):
        abort(400, f"`{name}` must be {form}.")
    return found


def number(name: str) -> float | None:
    found = numbers(name, "a number")
    return found[0] if found else None


def named_numbers(prefix: str) -> dict[str, float]:
    """The fields whose names start with `prefix`, by the rest of their names."""
    found = {name: number(name) for name in request.values if name.startswith(prefix)}
    return {name.removeprefix(prefix): value for name, value in found.items() if value is not None}
