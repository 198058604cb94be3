"""The peer: DINOv2-S with `transformers` and a flat FAISS index, as people write it today.

Usage: python peer_script.py PICTURES OUTPUT_FOLDER. It runs in an environment of its own.
"""

import json
import sys
from pathlib import Path
from typing import Any

import faiss
import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset
from transformers import AutoImageProcessor, AutoModel

MODEL = "facebook/dinov2-small"


class Pictures(Dataset):
    def __init__(self, paths: list[Path]) -> None:
        self.paths = paths
        self.processor = AutoImageProcessor.from_pretrained(MODEL)

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, position: int) -> Any:
        picture = Image.open(self.paths[position]).convert("RGB")
        return self.processor(images=picture, return_tensors="pt")["pixel_values"][0]


def main(folder: Path, output: Path) -> None:
    paths = sorted(folder.rglob("*.jpg"))
    model = AutoModel.from_pretrained(MODEL).eval()
    batches = []
    with torch.inference_mode():
        for pixels in DataLoader(Pictures(paths), batch_size=8, num_workers=2):
            batches.append(model(pixel_values=pixels).last_hidden_state[:, 0].numpy().copy())
    vectors = np.concatenate(batches)
    faiss.normalize_L2(vectors)
    index = faiss.IndexFlatIP(vectors.shape[1])
    index.add(vectors)
    output.mkdir(parents=True, exist_ok=True)
    faiss.write_index(index, str(output / "index.faiss"))
    (output / "paths.json").write_text(json.dumps([str(path) for path in paths]))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
