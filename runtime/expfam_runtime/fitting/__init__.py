"""Maximum likelihood: check the rows, sum their statistics, and invert the mean."""
