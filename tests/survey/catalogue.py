"""The architectures of the survey, each shrunk to two layers. Free of any framework."""

from dataclasses import dataclass, field
from typing import Any, Literal

# All different, so that no axis can pass for another.
LAYERS, HEADS, HEAD_SIZE, WIDTH, VOCABULARY, IMAGE_SIDE = 2, 4, 12, 48, 100, 32

Kind = Literal["encoder", "vision", "speech", "decoder", "cross_decoder", "translator"]
Settings = dict[str, Any]


@dataclass(frozen=True)
class Architecture:
    """A model type of transformers and the configuration that it is built from."""

    model_type: str
    kind: Kind
    settings: Settings = field(default_factory=dict)
    key_heads: int = HEADS
    head_size: int = HEAD_SIZE
    # An encoder in which a padded token can have every key masked, as in any decoder.
    masks_whole_rows: bool = False

    @property
    def has_cache(self) -> bool:
        return self.kind in ("decoder", "cross_decoder")

    @property
    def padding_is_free(self) -> bool:
        return self.has_cache or self.masks_whole_rows


STACK: Settings = {"hidden_size": WIDTH, "num_hidden_layers": LAYERS, "num_attention_heads": HEADS}
TOKENS: Settings = {
    "vocab_size": VOCABULARY,
    "pad_token_id": 1,
    "bos_token_id": 2,
    "eos_token_id": 3,
}
BLOCKS: Settings = STACK | {"intermediate_size": 64}
TEXT: Settings = BLOCKS | TOKENS | {"max_position_embeddings": 64}
GROUPED: Settings = TEXT | {"num_key_value_heads": 2}
IMAGE: Settings = {"image_size": IMAGE_SIDE, "patch_size": 4}

# As in DeBERTa-v3: two more score terms, from content to position and back.
DISENTANGLED: Settings = {
    "relative_attention": True,
    "pos_att_type": ["p2c", "c2p"],
    "position_buckets": 8,
    "share_att_key": True,
    "position_biased_input": False,
}
LOCAL_AND_GLOBAL: Settings = {
    "local_attention": 4,
    "global_attn_every_n_layers": 2,
    "cls_token_id": 2,
    "sep_token_id": 3,
    "reference_compile": False,
}
# The second layer shifts its windows, which adds a mask for each window.
WINDOWS: Settings = {"embed_dim": WIDTH, "depths": [LAYERS], "num_heads": [HEADS], "window_size": 4}
WAVEFORM: Settings = {
    "conv_dim": [16, 16],
    "conv_kernel": [4, 3],
    "conv_stride": [2, 2],
    "num_conv_pos_embeddings": 4,
    "num_conv_pos_embedding_groups": 2,
}
T5: Settings = {"d_model": WIDTH, "d_kv": 16, "d_ff": 64, "num_layers": LAYERS, "num_heads": HEADS}
GPTJ: Settings = {"n_embd": WIDTH, "n_layer": LAYERS, "n_head": HEADS, "n_positions": 64}
BLOOM: Settings = {"hidden_size": WIDTH, "n_layer": LAYERS, "n_head": HEADS}
MPT: Settings = {"d_model": WIDTH, "n_layers": LAYERS, "n_heads": HEADS, "max_seq_len": 64}
WIDE_HEADS: Settings = GROUPED | {"head_dim": 16}
LOCAL: Settings = WIDE_HEADS | {"sliding_window": 4}
# The stock cap of 50 is so far above these scores that losing it would hardly show.
CAPPED: Settings = LOCAL | {"query_pre_attn_scalar": 20, "attn_logit_softcapping": 3.0}
ALTERNATING: Settings = LOCAL | {"layer_types": ["sliding_attention", "full_attention"]}
# The default way to run the experts, a grouped product, has no ONNX form.
ROUTED: Settings = {"num_experts_per_tok": 2, "experts_implementation": "batched_mm"}
EXPERTS: Settings = ROUTED | {"num_local_experts": 5}
QWEN_EXPERTS: Settings = ROUTED | {"num_experts": 5, "moe_intermediate_size": 24}


def grouped_decoder(model_type: str, settings: Settings) -> Architecture:
    head_size = settings.get("head_dim", HEAD_SIZE)
    return Architecture(model_type, "decoder", settings, key_heads=2, head_size=head_size)


def without_cache(model_type: str, settings: Settings) -> Architecture:
    """A decoder that is fed as an encoder is."""
    uncached = settings | {"use_cache": False}
    return Architecture(model_type, "encoder", uncached, masks_whole_rows=True)


ARCHITECTURES = {
    "albert": Architecture("albert", "encoder", TEXT | {"embedding_size": 16}),
    "mpnet": Architecture("mpnet", "encoder", TEXT),
    "deberta_v2": Architecture("deberta-v2", "encoder", TEXT | DISENTANGLED, masks_whole_rows=True),
    "modernbert": Architecture(
        "modernbert", "encoder", TEXT | LOCAL_AND_GLOBAL, masks_whole_rows=True
    ),
    "swin": Architecture("swin", "vision", IMAGE | WINDOWS),
    "beit": Architecture("beit", "vision", BLOCKS | IMAGE | {"use_relative_position_bias": True}),
    "wav2vec2": Architecture("wav2vec2", "speech", BLOCKS | WAVEFORM),
    "t5_decoder": Architecture("t5", "cross_decoder", T5 | TOKENS, head_size=16),
    "gptj": Architecture("gptj", "decoder", GPTJ | TOKENS | {"rotary_dim": 8}),
    "bloom": Architecture("bloom", "decoder", BLOOM | TOKENS),
    "falcon": Architecture("falcon", "decoder", STACK | TOKENS, key_heads=1),
    "phi3": grouped_decoder("phi3", GROUPED),
    "qwen3": grouped_decoder("qwen3", WIDE_HEADS),
    "mistral": grouped_decoder("mistral", GROUPED | {"sliding_window": 4}),
    "mpt": Architecture("mpt", "decoder", MPT | TOKENS),
    # torch.export cannot trace its cache.
    "mpt_no_cache": without_cache("mpt", MPT | TOKENS),
    # In transformers 4 it takes no cache that grows.
    "gemma2_no_cache": without_cache("gemma2", CAPPED),
}

# For the newest transformers at the newest opset.
NEWEST = {
    "mixtral": grouped_decoder("mixtral", GROUPED | EXPERTS),
    "qwen2_moe": grouped_decoder(
        "qwen2_moe", GROUPED | QWEN_EXPERTS | {"shared_expert_intermediate_size": 40}
    ),
    "qwen3_moe": grouped_decoder("qwen3_moe", WIDE_HEADS | QWEN_EXPERTS),
    "gpt_oss": grouped_decoder("gpt_oss", ALTERNATING | EXPERTS),
    "gemma": grouped_decoder("gemma", WIDE_HEADS),
    "gemma2": grouped_decoder("gemma2", CAPPED),
    "gemma3": grouped_decoder("gemma3_text", ALTERNATING | {"query_pre_attn_scalar": 20}),
    "mpt_no_cache": ARCHITECTURES["mpt_no_cache"],
    "modernbert": ARCHITECTURES["modernbert"],
    "bert": Architecture("bert", "encoder", TEXT),
}

DISTILBERT: Settings = {"dim": WIDTH, "n_layers": LAYERS, "n_heads": HEADS, "hidden_dim": 64}

# The TensorFlow classes of transformers.
TENSORFLOW = {
    "tf_bert": Architecture("bert", "encoder", TEXT),
    "tf_roberta": Architecture("roberta", "encoder", TEXT),
    "tf_distilbert": Architecture("distilbert", "encoder", DISTILBERT | TOKENS),
    "tf_vit": Architecture("vit", "vision", BLOCKS | IMAGE),
    "tf_gpt2": without_cache("gpt2", GPTJ | TOKENS),
    "tf_t5": Architecture("t5", "translator", T5 | TOKENS | {"feed_forward_proj": "gated-gelu"}),
}


@dataclass(frozen=True)
class Block:
    """A transformer that is put together from a framework's own layers."""

    # "padding" is an input of the model. Keras derives an "implicit" mask from the tokens that
    # are 0, and hands it from layer to layer.
    mask: Literal["none", "padding", "implicit"]
    is_causal: bool
    gelu: Literal["exact", "tanh"]

    @property
    def name(self) -> str:
        return f"{self.mask}{'_causal' if self.is_causal else ''}_{self.gelu}"

    @property
    def padding_is_free(self) -> bool:
        return self.mask == "implicit" or (self.mask == "padding" and self.is_causal)


FLAX_BLOCKS = (
    Block("none", False, "exact"),
    Block("none", False, "tanh"),
    Block("none", True, "tanh"),
    Block("padding", False, "exact"),
    Block("padding", True, "tanh"),
)
KERAS_BLOCKS = (*FLAX_BLOCKS, Block("implicit", False, "tanh"), Block("implicit", True, "exact"))

# The options that an export cannot fuse without. A soft cap needs the Attention of opset 23, and
# ONNX Runtime before 1.27 applies that one's cap after the mask.
OPTIONS = {
    "gemma2.newest-eager-25.onnx": {"runtime": "1.27"},
    "gemma2_no_cache.ts-eager-14.onnx": {"opset": "23", "runtime": "1.27"},
    "gemma2_no_cache.dynamo-eager-18.onnx": {"opset": "23", "runtime": "1.27"},
}
