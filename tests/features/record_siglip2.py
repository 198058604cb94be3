"""Record what `transformers` makes of a picture and texts. Run it where PyTorch is installed."""

from pathlib import Path

import numpy as np
from record_dinov2 import pattern

RECORD = Path(__file__).with_name("siglip2_transformers.npz")
TEXTS = ["A Red Bus", "", "雪の山 🦤 Éléphant", "horses in a field, " * 40]


def picture():
    """Not square, and resized in opposite ways along its two sides."""
    return np.tile(pattern(), (1, 2, 1))


if __name__ == "__main__":
    import torch
    from transformers import AutoModel, AutoProcessor

    name = "google/siglip2-base-patch16-224"
    inputs = AutoProcessor.from_pretrained(name)(
        images=picture(),
        text=[text.lower() for text in TEXTS],
        padding="max_length",
        max_length=64,
        truncation=True,
        return_tensors="pt",
    )
    model = AutoModel.from_pretrained(name)
    with torch.inference_mode():
        outputs = model(input_ids=inputs["input_ids"], pixel_values=inputs["pixel_values"])
        np.savez_compressed(
            RECORD,
            ids=inputs["input_ids"],
            picture=outputs.image_embeds[0].half(),
            texts=outputs.text_embeds.half(),
            scale=model.logit_scale.exp(),
        )
