"""The geometry of a family: geodesics, centroids, projections and the Fisher-Rao distance."""
