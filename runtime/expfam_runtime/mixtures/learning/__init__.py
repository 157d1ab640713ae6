"""Learn a mixture from data: `fit` calls `search` for a start, and `climb` for EM's steps."""
