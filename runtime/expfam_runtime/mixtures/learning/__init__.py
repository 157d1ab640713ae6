"""Learn a mixture from data: `survey` checks the rows, `starts` finds a start, and `em` climbs."""
