"""Gives each kind of Hugging Face model the flat, named tensors that ONNX needs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch
import transformers

Axes = dict[int, str]

TOKEN_AXES = {0: "batch", 1: "sequence"}
# The sizes traced with differ from each other and from 1, so that the tracer cannot take a
# shortcut that holds for the example alone.
BATCH, SEQUENCE, PAST = 2, 5, 3
IMAGE_SIDE = 224


@dataclass(frozen=True)
class Interface:
    """A model as a function of tensors, with an example and the dynamic axes of each."""

    model: Any
    call: Callable[..., tuple[Any, ...]]
    example: tuple[Any, ...]
    inputs: dict[str, Axes]
    outputs: dict[str, Axes]
    tokenizer: Any = None


def padded_mask(length: int) -> Any:
    """Returns a mask with padding, as transformers may drop one that is all ones."""
    mask = torch.ones(BATCH, length, dtype=torch.int64)
    mask[0, 0] = 0
    return mask


def encoder(repository: str) -> Interface:
    """Tokens in, hidden states out."""
    model = transformers.AutoModel.from_pretrained(repository)

    def call(ids: Any, mask: Any, types: Any) -> tuple[Any, ...]:
        result = model(input_ids=ids, attention_mask=mask, token_type_ids=types)
        return (result.last_hidden_state,)

    ids = torch.ones(BATCH, SEQUENCE, dtype=torch.int64)
    return Interface(
        model,
        call,
        example=(ids, padded_mask(SEQUENCE), torch.zeros_like(ids)),
        inputs=dict.fromkeys(("input_ids", "attention_mask", "token_type_ids"), TOKEN_AXES),
        outputs={"last_hidden_state": TOKEN_AXES},
    )


def embedder(repository: str) -> Interface:
    """Tokens in, the mean of the real tokens' hidden states out, scaled to length 1."""
    inner = encoder(repository)

    def call(ids: Any, mask: Any, types: Any) -> tuple[Any, ...]:
        [states] = inner.call(ids, mask, types)
        weights = mask[:, :, None].expand_as(states).to(states.dtype)
        mean = (states * weights).sum(dim=1) / weights.sum(dim=1).clamp(min=1e-9)
        return (torch.nn.functional.normalize(mean),)

    return replace(
        inner,
        call=call,
        outputs={"sentence_embedding": {0: "batch"}},
        tokenizer=transformers.AutoTokenizer.from_pretrained(repository),
    )


def classifier(repository: str) -> Interface:
    """Tokens in, each sequence's logits out."""
    model = transformers.AutoModelForSequenceClassification.from_pretrained(repository)
    return Interface(
        model,
        lambda ids, mask: (model(input_ids=ids, attention_mask=mask).logits,),
        example=(torch.ones(BATCH, SEQUENCE, dtype=torch.int64), padded_mask(SEQUENCE)),
        inputs=dict.fromkeys(("input_ids", "attention_mask"), TOKEN_AXES),
        outputs={"logits": {0: "batch"}},
        tokenizer=transformers.AutoTokenizer.from_pretrained(repository),
    )


def cache_axes(prefix: str, layers: int, length: str) -> dict[str, Axes]:
    """Names the key and value tensors of every layer."""
    return {
        f"{prefix}.{layer}.{part}": {0: "batch", 2: length}
        for layer in range(layers)
        for part in ("key", "value")
    }


def decoder(repository: str) -> Interface:
    """Tokens and the key/value cache in, logits and the longer cache out."""
    model = transformers.AutoModelForCausalLM.from_pretrained(repository)
    layers, heads = model.config.num_hidden_layers, model.config.num_attention_heads
    key_heads = getattr(model.config, "num_key_value_heads", heads)
    head_size = model.config.hidden_size // heads

    def call(ids: Any, mask: Any, positions: Any, *cache: Any) -> tuple[Any, ...]:
        past = tuple(zip(cache[::2], cache[1::2], strict=True))
        # Newer architectures take their cache as an object only, older ones as tuples only.
        if model._supports_cache_class:
            past = transformers.DynamicCache.from_legacy_cache(past)
        result = model(ids, attention_mask=mask, position_ids=positions, past_key_values=past)
        return (result.logits, *(part for layer in result.past_key_values for part in layer))

    ids = torch.ones(BATCH, SEQUENCE, dtype=torch.int64)
    positions = torch.arange(PAST, PAST + SEQUENCE).repeat(BATCH, 1)
    cache = [torch.zeros(BATCH, key_heads, PAST, head_size) for _ in range(2 * layers)]
    return Interface(
        model,
        call,
        example=(ids, padded_mask(PAST + SEQUENCE), positions, *cache),
        inputs={
            "input_ids": TOKEN_AXES,
            "attention_mask": {0: "batch", 1: "total"},
            "position_ids": TOKEN_AXES,
            **cache_axes("past_key_values", layers, "past"),
        },
        outputs={"logits": TOKEN_AXES, **cache_axes("present", layers, "total")},
        tokenizer=transformers.AutoTokenizer.from_pretrained(repository),
    )


def feature_model(model: Any, name: str, output: str, *sizes: int) -> Interface:
    """One tensor of fixed sizes in, one field of the model's result out."""
    return Interface(
        model,
        lambda features: (model(features)[output],),
        example=(torch.zeros(BATCH, *sizes),),
        inputs={name: {0: "batch"}},
        outputs={output: {0: "batch"}},
    )


def image_model(model: Any, output: str) -> Interface:
    # A convolutional network takes any size, so its configuration names none.
    side = getattr(model.config, "image_size", IMAGE_SIDE)
    return feature_model(model, "pixel_values", output, model.config.num_channels, side, side)


def vision(repository: str) -> Interface:
    """Images in, hidden states out."""
    model = transformers.AutoModel.from_pretrained(repository, add_pooling_layer=False)
    return image_model(model, "last_hidden_state")


def vision_classifier(repository: str) -> Interface:
    """Images in, logits out."""
    model = transformers.AutoModelForImageClassification.from_pretrained(repository)
    return image_model(model, "logits")


def speech(repository: str) -> Interface:
    """A spectrogram in, the hidden states of the encoder out."""
    model = transformers.AutoModel.from_pretrained(repository).get_encoder()
    # The second convolution has a stride of 2.
    frames = 2 * model.config.max_source_positions
    return feature_model(
        model, "input_features", "last_hidden_state", model.config.num_mel_bins, frames
    )


LOADERS = {
    "encoder": encoder,
    "embedder": embedder,
    "classifier": classifier,
    "decoder": decoder,
    "vision": vision,
    "vision_classifier": vision_classifier,
    "speech": speech,
}
