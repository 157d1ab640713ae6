"""Random draws from a member, by its card's sampler or by numerical inversion."""

from expfam_runtime.sampling.draws import OWN_DRAWS, Draws
from expfam_runtime.sampling.members import sample

__all__ = ["OWN_DRAWS", "Draws", "sample"]
