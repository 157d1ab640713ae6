"""Estimate fixed parameters that were left out, by maximising the profile likelihood."""

from expfam_runtime.fitting.profile.parameters import profilable

__all__ = ["profilable"]
