"""The `expfam` command: finding cards, running the driver over them, and writing the files.

Nothing here imports the stages until it has work for them, so a run with none starts no sympy.
"""
