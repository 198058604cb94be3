"""`cbir serve`"""

from contextlib import suppress
from pathlib import Path

import click
import waitress

from cbir.cli.common import collection_option, json_option, model_option, print_json
from cbir.collection import Collection
from cbir.errors import CbirError

from .app import UPLOAD_LIMIT_BYTES, create_app

HOST = "127.0.0.1"


@click.command("serve")
@collection_option
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@model_option
@json_option
def command(folder: Path | None, port: int, as_json: bool) -> None:
    """Serve the search page, to this computer only."""
    with Collection(folder) as collection:
        if collection.exists():
            collection.store()  # Refuses one that is damaged, or from a newer release.
        try:
            server = waitress.create_server(
                create_app(collection),
                host=HOST,
                port=port,
                max_request_body_size=UPLOAD_LIMIT_BYTES,
            )
        except OSError as error:
            raise CbirError(
                f"Cannot listen on port {port} ({error.strerror}); choose another with --port."
            ) from error
        with suppress(CbirError):  # The page says what is wrong, and an indexer may yet mend it.
            collection.warm_up()
        url = f"http://{HOST}:{server.effective_port}"
        click.echo(f"Serving on {url}", err=True)
        if as_json:
            print_json({"url": url})
        server.run()
