"""`python -m onnxfuse` is the command."""

from onnxfuse._program import main

main()
