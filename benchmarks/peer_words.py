"""The peer for words: SigLIP 2 with `transformers`, loading only the tower that it needs.

Usage: python peer_words.py (pictures FOLDER | texts TEXT...). It prints a JSON line for each.
"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import torch
from PIL import Image
from transformers import AutoImageProcessor, AutoTokenizer, SiglipTextModel, SiglipVisionModel

MODEL = "google/siglip2-base-patch16-224"
BATCH = 8

Embeddings = Iterator[tuple[object, torch.Tensor]]


def embed_pictures(folder: Path) -> Embeddings:
    processor = AutoImageProcessor.from_pretrained(MODEL)
    model = SiglipVisionModel.from_pretrained(MODEL)
    paths = sorted(folder.rglob("*.jpg"))
    for start in range(0, len(paths), BATCH):
        batch = paths[start : start + BATCH]
        inputs = processor([Image.open(path).convert("RGB") for path in batch], return_tensors="pt")
        yield from zip(batch, model(**inputs).pooler_output, strict=True)


def embed_texts(texts: list[str]) -> Embeddings:
    tokeniser, model = AutoTokenizer.from_pretrained(MODEL), SiglipTextModel.from_pretrained(MODEL)
    lower = [text.lower() for text in texts]
    ids = tokeniser(lower, padding="max_length", max_length=64, return_tensors="pt")["input_ids"]
    yield from zip(texts, model(ids).pooler_output, strict=True)


if __name__ == "__main__":
    mode, *arguments = sys.argv[1:]
    found = embed_pictures(Path(arguments[0])) if mode == "pictures" else embed_texts(arguments)
    with torch.inference_mode():
        for name, vector in found:
            print(json.dumps([str(name), (vector / vector.norm()).tolist()]))
