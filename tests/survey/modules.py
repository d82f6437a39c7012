"""Builds an architecture with random weights, as a function of flat tensors."""

from typing import Any

import torch
import transformers

from .catalogue import LAYERS, Architecture


def randomize(model: Any) -> None:
    """The stock weights are so small that attention is uniform, which would hide a wrong scale."""
    torch.manual_seed(0)
    for name, weight in model.named_parameters():
        if weight.ndim > 1:
            torch.nn.init.normal_(weight, std=1.2 * weight[0].numel() ** -0.5)
        else:
            torch.nn.init.normal_(weight, mean=0 if name.endswith("bias") else 1, std=0.1)


def build(architecture: Architecture, attention: str) -> Any:
    config = transformers.AutoConfig.for_model(architecture.model_type, **architecture.settings)
    is_causal = architecture.kind == "decoder"
    factory = transformers.AutoModelForCausalLM if is_causal else transformers.AutoModel
    model = factory.from_config(config, attn_implementation=attention)
    randomize(model)
    return model.decoder if architecture.kind == "cross_decoder" else model


def filled_cache(tensors: tuple[Any, ...]) -> Any:
    cache = transformers.DynamicCache()
    for layer in range(LAYERS):
        key, value = tensors[2 * layer : 2 * layer + 2]
        cache.update(key, value, layer)
        if hasattr(cache, "layers"):
            # Version 5 appends to an empty tensor, which is no part of the model.
            cache.layers[layer].keys, cache.layers[layer].values = key, value
    return cache


def cache_tensors(cache: Any) -> list[Any]:
    if hasattr(cache, "layers"):
        return [part for layer in cache.layers for part in (layer.keys, layer.values)]
    return [part for layer in cache.to_legacy_cache() for part in layer]


class Flat(torch.nn.Module):  # type: ignore[misc]
    """Takes the tensors in the order of `names`, the cache last."""

    def __init__(self, architecture: Architecture, attention: str, names: list[str]) -> None:
        super().__init__()
        self.model = build(architecture, attention)
        self.architecture = architecture
        self.keywords = [name for name in names if not name.startswith("past_key_values")]

    def forward(self, *tensors: Any) -> tuple[Any, ...]:
        arguments = dict(zip(self.keywords, tensors, strict=False))
        if not self.architecture.has_cache:
            return (self.model(**arguments)[0],)
        cache = past = filled_cache(tensors[len(self.keywords) :])
        if self.architecture.kind == "cross_decoder":
            past = transformers.EncoderDecoderCache(cache, transformers.DynamicCache())
        result = self.model(**arguments, past_key_values=past, use_cache=True)
        if isinstance(result.past_key_values, tuple):  # MPT in version 4 leaves the cache as it is.
            return (result[0], *(part for layer in result.past_key_values for part in layer))
        return (result[0], *cache_tensors(cache))
