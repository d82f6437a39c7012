"""onnxfuse's Python side."""
