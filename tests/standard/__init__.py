"""The pass standard_ops."""
