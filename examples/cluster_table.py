"""Cluster a table of numbers and categories that has gaps, describe it, and draw it."""

import numpy as np

import expfam as ef

# Made-up households of three kinds. A tenth of the entries are missing.
truth = ef.TableMixture(
    {
        "pay": ef.LogNormal(mean_of_log=[9.6, 10.4, 11.1], variance_of_log=[0.12, 0.06, 0.1]),
        "job": ef.Categorical(
            p=[[0.7, 0.2, 0.05, 0.05], [0.05, 0.35, 0.5, 0.1], [0, 0.1, 0.2, 0.7]]
        ),
        "children": ef.Poisson(rate=[0.2, 2.2, 1.0]),
        ("east", "north"): ef.MultivariateNormal(
            mean=[[0, 0], [5, 2], [1, 5]],
            covariance=[[[1, 0], [0, 1]], [[4, 2], [2, 3]], [[2, -1], [-1, 1.5]]],
        ),
    },
    weights=[0.25, 0.45, 0.3],
    categories={"job": ["student", "cook", "nurse", "lawyer"]},
)
frame = truth.sample(800, rng=0)
frame = frame.mask(np.random.default_rng(0).uniform(size=frame.shape) < 0.1)

columns = {"pay": ef.LogNormal, "job": ef.Categorical, "children": ef.Poisson}
columns["east", "north"] = ef.MultivariateNormal
fit = ef.fit_mixture(columns, frame, range(1, 5), missing=True)
print(fit.mixture.describe())
ef.plot(fit.mixture, frame)[0].figure.savefig("cluster_table.png")

filled = fit.mixture.impute(frame).assign(cluster=fit.mixture.labels(frame))
print(filled.head())
print("wrote cluster_table.png")
