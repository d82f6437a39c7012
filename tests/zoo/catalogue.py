"""The models that can be exported. Free of torch, so that listing them is instant."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Recipe:
    """Where a model comes from and how it is exported."""

    repository: str
    kind: Literal[
        "encoder", "embedder", "classifier", "decoder", "vision", "vision_classifier", "speech"
    ]
    # The first opset with scaled_dot_product_attention, and one that still spells out both
    # LayerNormalization and Gelu.
    opset: int = 14


RECIPES = {
    "bert": Recipe("google-bert/bert-base-uncased", "encoder"),
    "minilm": Recipe("sentence-transformers/all-MiniLM-L6-v2", "encoder"),
    "embedder": Recipe("sentence-transformers/all-MiniLM-L6-v2", "embedder"),
    "classifier": Recipe(
        "distilbert/distilbert-base-uncased-finetuned-sst-2-english", "classifier"
    ),
    "gpt2": Recipe("openai-community/gpt2", "decoder"),
    "smollm": Recipe("HuggingFaceTB/SmolLM2-135M-Instruct", "decoder"),
    "vit": Recipe("google/vit-base-patch16-224", "vision"),
    "vit_classifier": Recipe("google/vit-base-patch16-224", "vision_classifier"),
    "resnet": Recipe("microsoft/resnet-50", "vision_classifier"),
    "whisper": Recipe("openai/whisper-tiny", "speech"),
}
