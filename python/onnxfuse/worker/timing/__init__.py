"""How fast a model is beside its original, for `verify_timing` and for a search."""
