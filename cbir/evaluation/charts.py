"""Save a Matplotlib figure."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from cbir.errors import CbirError
from cbir.files import PathLike, printable, replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def save_figure(figure: "Figure", path: PathLike) -> None:
    """In the format that the suffix names: PNG, SVG, PDF and others."""
    file_format = Path(path).suffix[1:].lower() or "png"
    if file_format not in figure.canvas.get_supported_filetypes():
        raise CbirError(f"Cannot draw {printable(path)}; end its name in .png, .svg or .pdf.")
    with warnings.catch_warnings(), replacing(Path(path)) as file:
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure.savefig(file, format=file_format, dpi=120, bbox_inches="tight")
