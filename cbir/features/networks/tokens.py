"""From a text to the rows of SigLIP 2's token table, which is too large to load."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import BinaryIO

import numpy as np

from cbir.features.networks.weights import Weights

TABLE = "text_model.embeddings.token_embedding.weight"
LENGTH = 64
END, PADDING = 1, 0
SPACE = "\u2581"
#: In characters. Only runs of white space and markup are longer.
LONGEST_TOKEN = 16
#: They spell a character that has no token of its own.
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]
ROWS_PER_STEP = 8192


def normalise(text: str) -> str:
    """Lower case, as in training, with single spaces, and U+FFFD for a lone surrogate."""
    # SQLite would take a NUL for the end of the text.
    words = text.replace("\0", " ").replace(SPACE, " ").split()
    # This much fills every place, with room to spare for a token that the cut would change.
    text = " ".join(words)[: 2 * LENGTH * LONGEST_TOKEN].lower()
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def write_vocabulary(tokeniser_file: Path, file: BinaryIO) -> None:
    """The tokens and merges of a `tokenizer.json`, as an SQLite file for `token_ids`."""
    model = json.loads(tokeniser_file.read_bytes())["model"]
    merges = ((left + right, rank, left) for rank, (left, right) in enumerate(model["merges"]))
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(
            "CREATE TABLE tokens (token TEXT PRIMARY KEY, id) WITHOUT ROWID;"
            "CREATE TABLE merges (token TEXT, rank, head TEXT, PRIMARY KEY (token, rank))"
            " WITHOUT ROWID;"
        )
        with database:
            database.executemany("INSERT INTO tokens VALUES (?, ?)", model["vocab"].items())
            database.executemany("INSERT INTO merges VALUES (?, ?, ?)", merges)
        file.write(database.serialize())


def token_ids(text: str, vocabulary: Path) -> list[int]:
    """Exactly `LENGTH` ids for a normalised text. Markup such as `<eos>` is ordinary text.

    Loading all 580,000 merges takes a second. Only those that make a part of this text can
    apply, so a tokeniser with just those gives the same answer.
    """
    from tokenizers import Tokenizer, models

    text = text.replace(" ", SPACE)
    parts = {text[i : i + n + 1] for i in range(len(text)) for n in range(LONGEST_TOKEN)}
    wanted = [json.dumps([*parts, *BYTE_TOKENS])]
    among = "WHERE token IN (SELECT value FROM json_each(?))"
    address = f"{vocabulary.absolute().as_uri()}?immutable=1&mode=ro"
    with closing(sqlite3.connect(address, uri=True)) as database:
        ids = dict(database.execute(f"SELECT token, id FROM tokens {among}", wanted))
        rows = database.execute(f"SELECT token, head FROM merges {among} ORDER BY rank", wanted)
        merges = [(head, token.removeprefix(head)) for token, head in rows]
    known = list(dict.fromkeys([*ids, *BYTE_TOKENS]))  # All 256 are required; a tab has none.
    model = models.BPE({token: i for i, token in enumerate(known)}, merges, byte_fallback=True)
    found = [ids[known[i]] for i in Tokenizer(model).compile().encode(text).ids]
    return [*found[: LENGTH - 1], END, *[PADDING] * LENGTH][:LENGTH]


def write_table(weights: Weights, file: BinaryIO) -> None:
    """The token table as a half-precision `.npy` file, a few rows at a time."""
    shape = weights[TABLE].shape
    header = {"descr": "<f2", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    for start in range(0, shape[0], ROWS_PER_STEP):
        file.write(weights[TABLE][start : start + ROWS_PER_STEP].astype("<f2").tobytes())
