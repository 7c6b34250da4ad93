"""A robot description, turned into one model for every engine. Only `model` needs torch."""
