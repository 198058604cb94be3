"""Run an application on waitress."""

import json
import logging
import socket
from typing import Any

import waitress
from flask import Flask
from waitress.channel import HTTPChannel
from waitress.task import ErrorTask

from cbir.errors import CbirError

from . import limits

#: More than a browser's six connections, so that thumbnails need not queue behind a search.
THREADS = 8


class _JsonErrorTask(ErrorTask):
    """What waitress refuses by itself, from the headers alone, gets the API's error shape."""

    def execute(self) -> None:
        error = self.request.error
        message = limits.TOO_LARGE if error.code == 413 else f"{error.reason}."
        body = json.dumps({"error": message}).encode()
        self.status = f"{error.code} {error.reason}"
        self.response_headers.append(("Content-Type", "application/json"))
        self.set_close_on_finish()
        self.content_length = len(body)
        self.write(body)


class _Channel(HTTPChannel):
    error_task_class = _JsonErrorTask


def listen(app: Flask, host: str, port: int) -> Any:
    """A waitress server that is bound, and answers once it is `run`."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        bound = socket.create_server((host, port), family=family)
    except OSError as error:
        raise CbirError(
            f"Cannot listen on {host}, port {port} ({error.strerror}); "
            "choose another --port or --host."
        ) from error
    # A grid of thumbnails always queues for a moment, which is no cause for a warning.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    server = waitress.create_server(
        app, sockets=[bound], threads=THREADS, max_request_body_size=limits.UPLOAD_BYTES
    )
    server.channel_class = _Channel
    return server
