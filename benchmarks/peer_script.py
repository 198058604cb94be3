"""The peers: DINOv2-S with `transformers` and a flat FAISS index, as usual or tuned for speed.

Usage: python peer_script.py PICTURES OUTPUT_FOLDER (usual | tuned). It runs in its own environment.
"""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import faiss
import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset
from transformers import AutoModel

MODEL = "facebook/dinov2-small"
BATCH = 8
TUNED_SIDE_PX = 168
MEAN, DEVIATION = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])


class Pictures(Dataset):
    def __init__(self, paths: list[Path]) -> None:
        from transformers import AutoImageProcessor  # The tuned script does not wait for it.

        self.paths = paths
        self.processor = AutoImageProcessor.from_pretrained(MODEL)

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, position: int) -> Any:
        picture = Image.open(self.paths[position]).convert("RGB")
        return self.processor(images=picture, return_tensors="pt")["pixel_values"][0]


def usual(paths: list[Path]) -> list[np.ndarray]:
    """As people write it today: the stock processor, and batches from a loader."""
    model = AutoModel.from_pretrained(MODEL).eval()
    with torch.inference_mode():
        return [
            model(pixel_values=pixels).last_hidden_state[:, 0].numpy().copy()
            for pixels in DataLoader(Pictures(paths), batch_size=BATCH, num_workers=2)
        ]


def tuned(paths: list[Path]) -> list[np.ndarray]:
    """As an expert would: a smaller input, bfloat16, reduced decoding and a thread a core."""
    has_bfloat16 = torch.backends.cpu.get_cpu_capability() == "AVX512" and (
        torch.cpu._is_avx512_bf16_supported()
    )
    dtype = torch.bfloat16 if has_bfloat16 else torch.float32
    model = AutoModel.from_pretrained(MODEL, dtype=dtype).eval()
    # The model would interpolate its position embeddings anew for every batch.
    tokens = torch.zeros(1, 1 + (TUNED_SIDE_PX // 14) ** 2, 384, dtype=dtype)
    positions = model.embeddings.interpolate_pos_encoding(tokens, TUNED_SIDE_PX, TUNED_SIDE_PX)
    model.embeddings.interpolate_pos_encoding = lambda *_: positions
    size = TUNED_SIDE_PX, TUNED_SIDE_PX

    def read(path: Path) -> np.ndarray:
        with Image.open(path) as picture:
            picture.draft("RGB", size)
            return np.asarray(picture.convert("RGB").resize(size, Image.Resampling.BILINEAR))

    @torch.inference_mode()
    def embed(start: int) -> np.ndarray:
        pixels = torch.from_numpy(np.stack([read(path) for path in paths[start : start + BATCH]]))
        pixels = ((pixels / 255 - MEAN) / DEVIATION).permute(0, 3, 1, 2).to(dtype)
        return model(pixel_values=pixels).last_hidden_state[:, 0].float().numpy().copy()

    cores = torch.get_num_threads()
    torch.set_num_threads(1)
    with ThreadPoolExecutor(cores) as pool:
        return list(pool.map(embed, range(0, len(paths), BATCH)))


def main(folder: Path, output: Path, style: str) -> None:
    paths = sorted(folder.rglob("*.jpg"))
    vectors = np.concatenate({"usual": usual, "tuned": tuned}[style](paths))
    faiss.normalize_L2(vectors)
    index = faiss.IndexFlatIP(vectors.shape[1])
    index.add(vectors)
    output.mkdir(parents=True, exist_ok=True)
    faiss.write_index(index, str(output / "index.faiss"))
    (output / "paths.json").write_text(json.dumps([str(path) for path in paths]))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
