"""The one EM: a pass over the rows, a step, and the iteration with its acceleration."""
