"""The kinds of file that hold pictures and may go unread, and what would read each."""

import os
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec

from cbir._util.extras import install_command
from cbir._util.picture_formats import RAW_SUFFIXES
from cbir._util.text import counted
from cbir.sources.addresses import archive_kind


@dataclass(frozen=True)
class Kind:
    """A kind has either an extra that reads it, or some other way out."""

    #: Stored with each skipped file, and printed.
    name: str
    suffixes: str
    way_out: str = "save them as PNG, TIFF or JPEG"
    extra: str | None = None
    #: What the extra installs.
    module: str | None = None

    @property
    def is_readable(self) -> bool:
        return self.module is not None and _is_installed(self.module)

    @property
    def remedy(self) -> str:
        if self.is_readable:
            return "run `cbir index`"
        return f"run `{install_command(self.extra)}`" if self.extra else self.way_out


KINDS = {
    kind.name: kind
    for kind in (
        Kind("raw", RAW_SUFFIXES, extra="raw", module="rawpy"),
        Kind("pdf", ".pdf", extra="pdf", module="pypdfium2"),
        Kind(
            "video",
            ".mp4 .m4v .mov .qt .avi .mkv .webm .wmv .mpg .mpeg .m2ts .3gp .3g2"
            " .flv .ogv .vob .mts .mxf",
            extra="video",
            module="av",
        ),
        Kind("vector", ".svg .svgz .eps .ai .wmf .emf .cdr"),
        Kind("layered", ".psd .psb .xcf .kra .ora .afphoto .procreate"),
        Kind(
            "other", ".exr .hdr .tga .ico .icns .dds .pcx .qoi .jxr .dcm .fits .djvu .x3f .sid .ecw"
        ),
        Kind("archive", ".7z .rar .cbr .cb7", "unpack them, or pack them as zip or tar"),
        Kind("nested", "", "unpack the archive that holds them"),
    )
}
_BY_SUFFIX = {suffix.encode(): kind for kind in KINDS.values() for suffix in kind.suffixes.split()}


def kind_of(path: bytes) -> Kind | None:
    return _BY_SUFFIX.get(os.path.splitext(path)[1].lower())


def skipped_kind(path: bytes) -> Kind | None:
    """Of a file that was not read. A zip or tar is such a file only inside another archive."""
    return KINDS["nested"] if archive_kind(path) else kind_of(path)


def describe_skipped(counts: dict[str, int]) -> list[str]:
    return [
        f"{counted(count, f'{name} file')}; to index such files, {KINDS[name].remedy}"
        for name, count in counts.items()
    ]


@cache
def _is_installed(module: str) -> bool:
    return find_spec(module) is not None
