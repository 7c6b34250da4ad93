"""A robot description, turned into one model for both engines. Only `model` needs torch."""
