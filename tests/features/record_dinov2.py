"""Record what `transformers` makes of a test picture. Run it where PyTorch is installed."""

import json
from pathlib import Path

import numpy as np

RECORD = Path(__file__).with_name("dinov2_transformers.json")


def pattern(side=168):
    y, x = np.mgrid[:side, :side]
    return np.stack([x * 1.5, y * 1.5, (x // 21 + y // 21) % 2 * 255], axis=-1).astype(np.uint8)


if __name__ == "__main__":
    import torch
    from transformers import AutoImageProcessor, AutoModel

    name = "facebook/dinov2-small"
    inputs = AutoImageProcessor.from_pretrained(name)(
        pattern(), do_resize=False, do_center_crop=False, return_tensors="pt"
    )
    with torch.inference_mode():
        tokens = AutoModel.from_pretrained(name)(**inputs).last_hidden_state[0].double().numpy()
    # Two values of every token, so that a slip in the order of patches shows.
    RECORD.write_text(json.dumps(tokens[:, :2].round(4).tolist()) + "\n")
