"""Other accounts on this computer need the token."""

import os
import socket
import subprocess
import sys
import threading
from http.client import HTTPConnection
from wsgiref.simple_server import make_server

import pytest

from cbir.web import accounts

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux tells who connects.")
NOBODY = 65534
FETCH = """exec 3<>/dev/tcp/$0/$1
printf "GET /api/status HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n$2\r\n" >&3; cat <&3"""


def status(port, host="127.0.0.1", **headers):
    connection = HTTPConnection(host, port)
    connection.request("GET", "/api/status", headers={"Host": "localhost", **headers})
    with connection.getresponse() as reply:
        return reply.status


def port_of(url):
    return int(url.rpartition(":")[2])


@pytest.fixture(params=["asking the kernel", "reading /proc"])
def lookup(request, monkeypatch):
    if request.param == "reading /proc":
        monkeypatch.setattr(accounts, "SOCKET_KEYS", ())


@pytest.mark.parametrize(
    ("bound", "called"), [("127.0.0.1",) * 2, ("127.0.0.1", "::ffff:127.0.0.1"), ("::1",) * 2]
)
def test_only_the_owner_needs_no_token(
    serve, make_app, archived, lookup, monkeypatch, bound, called
):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        ":" in called and pytest.skip("This computer has no IPv6.")
    port = port_of(serve(make_app(archived, token="sesame", admit_owner=True), host=bound))
    tokenless = port_of(serve(make_app(archived), host=bound))
    assert status(port, called) == status(tokenless, called) == 200
    assert status(port, called, **{"X-Forwarded-For": "127.0.0.1"}) == 401
    with socket.create_connection((called, port)) as as_nginx:
        as_nginx.sendall(b"GET /api/status HTTP/1.0\r\nHost: localhost\r\n\r\n")
        assert as_nginx.recv(12).endswith(b" 401")
    other = os.geteuid() + 1
    monkeypatch.setattr(accounts.os, "geteuid", lambda: other)
    assert (status(port, called), status(tokenless, called)) == (401, 403)
    assert status(port, called, Authorization="Bearer sesame") == 200


@pytest.mark.skipif(sys.platform == "linux" and os.geteuid(), reason="Only root can be another.")
def test_a_process_of_another_account(serve, make_app, archived, lookup):
    port = port_of(serve(make_app(archived, token="sesame", admit_owner=True)))
    for header, code in (("", b"401"), ("Authorization: Bearer sesame\r\n", b"200")):
        fetch = ["bash", "-c", FETCH, "127.0.0.1", str(port), header]
        assert subprocess.check_output(fetch, user=NOBODY, cwd="/").split()[1] == code


def test_a_connection_that_was_closed_is_nobodys(lookup):
    with socket.create_server(("127.0.0.1", 0)) as server:
        client = socket.create_connection(server.getsockname())
        accepted, (address, port) = server.accept()
        environ = {"REMOTE_ADDR": address, "REMOTE_PORT": port, "cbir.socket": accepted}
        environ["SERVER_PORT"] = server.getsockname()[1]
        assert accounts.is_own(environ, writes=True)
        client.close()
        assert not accounts.is_own(environ, writes=True)
        accepted.close()


def test_a_server_that_names_no_port_still_answers_its_owner(make_app, archived):
    with make_server("127.0.0.1", 0, make_app(archived)) as server:
        threading.Thread(target=server.handle_request).start()
        assert status(server.server_port) == 200
