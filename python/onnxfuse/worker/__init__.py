"""The process that runs a job's models in ONNX Runtime. `server.py` has its requests."""
