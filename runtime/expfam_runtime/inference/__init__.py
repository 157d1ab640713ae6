"""Estimates with their uncertainty, from rows that may be censored, binned or truncated.

`rows` checks the input, `data` cuts it into blocks, and `terms` scores a block. `likelihood` is a
function of the free `coordinates`, whose peak `search` finds with `newton`, first on a `sample`.
The `result` adds `profile` intervals, `goodness` of fit, `tables` and `plots`, and `compare` ranks
several results.
"""
