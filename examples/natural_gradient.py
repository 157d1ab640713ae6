"""Natural-gradient variational inference for a logistic regression. It needs the `jax` extra.

In an exponential family the natural gradient in theta is the plain gradient in eta, so no Fisher
matrix is formed, and a few long steps suffice.
"""

import jax
from jax import numpy as jnp

import expfam as ef
import expfam.jax

Normal = expfam.jax.wrap(ef.MultivariateNormal)
keys = jax.random.split(jax.random.key(0), 32)
truth = jnp.array([1.5, -2.0, 0.5])
features = jax.random.normal(keys[0], (500, 3))
signs = jnp.sign(features @ truth + jax.random.logistic(keys[1], (500,)))
prior = Normal(mean=jnp.zeros(3), covariance=4 * jnp.eye(3))


def evidence_bound(eta, key):
    q = Normal.from_expectation(*eta)
    margins = q.sample(key, 256) @ (features.T * signs)
    return jax.nn.log_sigmoid(margins).sum(-1).mean() - q.kl_divergence(prior)


@jax.jit
def step(q, key):
    slopes = jax.grad(evidence_bound)(q.expectation, key)
    return Normal.from_natural(*(t + 0.3 * s for t, s in zip(q.natural, slopes, strict=True)))


q = Normal(mean=jnp.zeros(3), covariance=0.1 * jnp.eye(3))
for key in keys[2:]:
    q = step(q, key)

posterior = q.to_member()
print("weights:", posterior.mean.round(2), "+-", (posterior.variance**0.5).round(2))
