"""Answers the probes of `optimizer/api/probes.h` by running a model on samples."""
