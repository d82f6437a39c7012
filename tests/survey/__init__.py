"""Measures attention fusion on architectures that it was not written against."""
