name: HurdleGamma
title: Hurdle gamma distribution
notes: An amount, such as a day's rain, that is exactly 0 with probability p and otherwise gamma.
support: nonnegative
parameters:
  p: {domain: 0 <= x < 1, typical: [0.2, 0.4, 0.6]}
  shape: {domain: positive, symbol: \alpha, typical: [1, 2, 6]}
  scale: {domain: positive, symbol: s, typical: [2, 1.5, 1]}
natural:
  theta1: logit(p) + lgamma(shape) + shape*log(scale)
  theta2: shape - 1
  theta3: -1/scale
t:
  - x == 0
  - where(x > 0, log(x), 0)
  - x
F: log(exp(theta1) + gamma(theta2 + 1)*(-theta3)**(-theta2 - 1))
k: 0
expectation_domain:
  - 0 < eta1 < 1
  - eta3 > 0
  - eta2 < (1 - eta1)*log(eta3/(1 - eta1))
sampler: where(rng.random() < p, 0, rng.gamma(shape, scale))
