"""The command line's verbs. Each takes its path, if it has one, and its `key=value` settings."""
