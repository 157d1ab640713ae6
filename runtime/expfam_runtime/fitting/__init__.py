"""Maximum likelihood: check the rows, sum their statistics, and invert the mean.

`fit` reads the rows (`sources`, `observations`). `sums` adds up t over them, `moments` divides by
the weight, and `estimate` turns the means into parameters. `summary` repeats that in rising
precision until they are accurate. `short` strings the compiled steps together for one block of
rows, and `profile` first estimates any fixed parameters that were left out. Where a fixed
parameter has a value in each row, `varying` reads the rows, and `pooled` or `curved` fits them.
"""
