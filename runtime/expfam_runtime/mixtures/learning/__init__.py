"""Learn a mixture from data.

`checks` reads the rows, `search` finds a start, and `em` iterates from it. They know a row only as
the `parts` that it is made of; `family` is the part for the members of one family.
"""
