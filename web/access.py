"""Decide who is answered: by the name they ask for, their page, their account and their token."""

import hashlib
import hmac
from collections.abc import Iterable

from flask import Response, abort, make_response, redirect, request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Unauthorized

from cbir.errors import CbirError

from . import operations
from .accounts import address_of, is_own
from .display import amended
from .errors import wants_json
from .origins import Origins, is_foreign

COOKIE_SECONDS = 30 * 86_400
PROXY_HEADERS = (
    "Forwarded",
    "Via",
    "X-Forwarded-For",
    "X-Forwarded-Host",
    "X-Forwarded-Proto",
    "X-Real-IP",
)
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def is_loopback(name: str) -> bool:
    address = address_of(name)
    return address.is_loopback if address else name.lower() == "localhost"


def restrict(response: Response) -> Response:
    response.headers.update(HEADERS)
    response.headers.setdefault("Cache-Control", "private, no-cache")
    return response


class AccessControl:
    """Without a token it admits only the account that runs it."""

    def __init__(
        self, token: str | None, admit_owner: bool, hosts: Iterable[str], origins: Origins
    ) -> None:
        self._secret = _digest(token) if token else None
        self._admit_owner = admit_owner or not token
        self._hosts, self._origins = {host.lower() for host in hosts}, origins
        if not token and not all(map(is_loopback, self._hosts)):
            raise CbirError("Answering to another host name needs a token; give one.")
        if not token and origins.named:
            raise CbirError("Letting another site call the API needs a token; give one.")

    def check(self) -> Response | None:
        self._check_host()
        if self._origins.is_named():  # Neither a cookie nor the browser's account speaks for it.
            if request.method == "OPTIONS" or self._has_bearer():
                return None
            raise _unauthorised()
        if is_foreign():
            abort(403, "Requests from other web sites are refused.")
        if request.endpoint == "static":
            return None
        if self._secret:
            return self._check_token(self._secret)
        if not self._is_owner():
            abort(403, "Without a token this server answers only its own account; set $CBIR_TOKEN.")
        return None

    def _is_owner(self) -> bool:
        """A proxy may be the owner's, but speaks for whoever calls it."""
        client = address_of(request.remote_addr or "")
        if not self._admit_owner or (client and not client.is_loopback):
            return False
        # A bare `proxy_pass` in nginx adds no header, but speaks HTTP/1.0, which no browser does.
        is_old = request.environ.get("SERVER_PROTOCOL") == "HTTP/1.0"
        is_relayed = is_old or any(header in request.headers for header in PROXY_HEADERS)
        return not is_relayed and is_own(request.environ, writes=operations.writes())

    def _has_bearer(self) -> bool:
        scheme, _, bearer = request.headers.get("Authorization", "").partition(" ")
        return scheme.lower() == "bearer" and _same(_digest(bearer.strip()), self._secret or "")

    def _check_host(self) -> None:
        """Any other name may be a web site's, pointed here so that it can read the archive."""
        host = request.host.lower()
        name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        is_address = not self._admit_owner and address_of(name)
        if not (is_loopback(name) or name in self._hosts or is_address):
            abort(400, "The server does not answer to this host name; see `--allow-host`.")

    def _check_token(self, secret: str) -> Response | None:
        # Browsers share cookies among ports, so each token has a cookie of its own.
        cookie = f"cbir-{_digest(secret)[:4]}"
        if not wants_json() and _same(_digest(request.args.get("token", "")), secret):
            response = make_response(redirect(amended(token=None)))
            response.set_cookie(
                cookie,
                secret,
                COOKIE_SECONDS,
                secure=request.is_secure or request.headers.get("X-Forwarded-Proto") == "https",
                httponly=True,
                samesite="Lax",
            )
            return response
        if self._has_bearer() or _same(request.cookies.get(cookie, ""), secret) or self._is_owner():
            return None
        raise _unauthorised()


def _unauthorised() -> Unauthorized:
    return Unauthorized(
        "This server needs the token that `cbir serve` printed.",
        www_authenticate=WWWAuthenticate("bearer"),
    )


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def _same(given: str, secret: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret.encode())
