"""Exports real models to ONNX by name."""
