"""Fitting a robot's latency and joints to a log. Unlike the rest of `deploy`, it needs torch."""
