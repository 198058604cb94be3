"""The checksum that is stored beside each picture's vectors and each thumbnail."""

import zlib

#: No bytes have this checksum, so a record that `check` has found damaged stays known as such.
DAMAGED = -1


def checksum(content_id: int, record: bytes) -> int:
    """It starts from the id, so that a sound record of another picture fails too."""
    return zlib.crc32(record, content_id)
