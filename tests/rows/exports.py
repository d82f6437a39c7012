"""The zoo's exports, with heads in place of their token outputs."""

from collections.abc import Sequence

import numpy as np
import onnx

from tests.attention.sketch import Sketch
from tests.models.catalogue import EXPORTS, Export
from tests.rows.heads import Heads
from tests.rows.inputs import has_cache
from tests.rows.judge import Terms
from tests.support.releases import oldest_ir_version
from tests.support.runtime import run


def is_masked(export: Export) -> bool:
    return any(value.name == "attention_mask" for value in export.model().graph.input)


MASKED = list(filter(is_masked, EXPORTS))
DECODERS = [export for export in MASKED if has_cache(export.model())]
ENCODERS = [export for export in MASKED if export not in DECODERS]
IMAGE_MODELS = [each for each in EXPORTS if each.model().graph.input[0].name == "pixel_values"]


def terms_of(export: Export) -> Terms:
    return Terms(causal=export.padding_is_free)


class Addition(Sketch):
    """Its names cannot clash with an exporter's."""

    def _name(self, dtype: object) -> str:
        name = f"head/{len(self.types)}"
        self.types[name] = np.dtype(dtype)  # type: ignore[call-overload]
        return name


def with_heads(export: Export, heads: Sequence[str]) -> onnx.ModelProto:
    model = export.model()
    [opset] = (entry.version for entry in model.opset_import if not entry.domain)
    model.ir_version = oldest_ir_version(opset)
    # Not every export declares it.
    width = run(model, export.feeds()[:1])[0][0].shape[-1]
    s = Addition(str(export), opset)
    s.graph = model.graph
    states = model.graph.output.pop(0)
    s.types |= {states.name: np.dtype(np.float32)}
    s.types |= dict.fromkeys(("input_ids", "attention_mask"), np.dtype(np.int64))
    Heads(s, states.name, width, "input_ids", "attention_mask").write(heads)
    return model
