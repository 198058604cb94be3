"""Keep credentials out of texts that are printed or stored."""

import os
import re

_SECRET_VARIABLE = re.compile(r"(AWS|FSSPEC)_.*(KEY|KEY_ID|SECRET|TOKEN)")
_SECRET = re.compile(
    r"(?<=://)[^\s/@]*(:[^\s@]*)?(?=@)"  # A URL's user and password.
    r"|(?:(?<=credential=)|(?<=signature=)|(?<=token=)|(?<=keyid=))[^\s&,'\"]+"
    r"|\bA[KS]IA[0-9A-Z]{16}\b",
    re.IGNORECASE,
)
# Hiding anything shorter would only garble the text.
SHORTEST_SECRET = 4


def redacted(text: str) -> str:
    """Servers and their clients quote keys and signed URLs in their errors."""
    for name, value in os.environ.items():
        if len(value) >= SHORTEST_SECRET and _SECRET_VARIABLE.fullmatch(name):
            text = text.replace(value, "***")
    return _SECRET.sub("***", text)
