"""The architectures of the survey, each shrunk to two layers. Free of torch."""

from dataclasses import dataclass, field
from typing import Any, Literal

# All different, so that no axis can pass for another.
LAYERS, HEADS, HEAD_SIZE, WIDTH, VOCABULARY, IMAGE_SIDE = 2, 4, 12, 48, 100, 32

Kind = Literal["encoder", "vision", "speech", "decoder", "cross_decoder"]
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
    "phi3": Architecture("phi3", "decoder", GROUPED, key_heads=2),
    "qwen3": Architecture(
        "qwen3", "decoder", GROUPED | {"head_dim": 16}, key_heads=2, head_size=16
    ),
    "mistral": Architecture("mistral", "decoder", GROUPED | {"sliding_window": 4}, key_heads=2),
}
