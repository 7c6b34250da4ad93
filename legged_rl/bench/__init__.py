"""Measuring speed and memory: our own, and that of the references."""
