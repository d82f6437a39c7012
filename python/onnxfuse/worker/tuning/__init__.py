"""The search for the fastest result within `max_drift`."""
