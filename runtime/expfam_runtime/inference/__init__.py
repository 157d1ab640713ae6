"""Estimates with their uncertainty, from rows that may be censored, binned or truncated.

`rows` checks the input, `data` cuts it into blocks, and `terms` scores a block. `likelihood` is a
function of the free parameters, whose peak `search` finds, first on a `sample`. The `result` adds
`intervals` from a `profile`, `goodness` of fit with `resampling`, `tables` and `plots`, and
`compare` ranks several results.
"""
