"""Decode, compare and word text."""

import unicodedata


def as_text(content: bytes) -> str:
    """Empty if it is none of UTF-8, UTF-16 and Windows-1252."""
    import charset_normalizer

    encodings = ["utf_8", "utf_16", "cp1252"]
    decoded = charset_normalizer.from_bytes(content, cp_isolation=encodings, threshold=1).best()
    return unicodedata.normalize("NFC", str(decoded or "")).replace("\0", "")


def storable(text: str) -> str:
    """With escapes for what a database refuses: null characters and lone surrogates."""
    return text.encode(errors="backslashreplace").decode().replace("\0", "\\x00")


def folded(text: str) -> str:
    """Equal for spellings that differ only in case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def counted(count: int, noun: str) -> str:
    """As in `1 file` or `1,200 files`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
