"""How each peer does the same work. A function gives no entry for a family that its peer lacks.

Data are put in the peer's own type and layout before the clock starts.
"""
