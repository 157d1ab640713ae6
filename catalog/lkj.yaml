name: LKJ
title: Lewandowski-Kurowicka-Joe distribution
notes: >-
  Correlation matrices, uniform at a concentration of 1 and near the identity at a large one. The
  density is taken over the entries above the diagonal.
support: {domain: correlation_matrix, symbol: R}
parameters:
  concentration: {domain: positive, symbol: \kappa, typical: [1, 2, 8]}
natural:
  theta: concentration - 1
t: logdet(x)
F: lmvgamma(theta + (d + 1)/2, d) - d*lgamma(theta + (d + 1)/2)
k: 0
mean: identity(d)
variance: >-
  (outer(diagonal(identity(d)), diagonal(identity(d))) - identity(d))/(2*concentration + d - 1)
expectation_domain: eta < 0
sampler: rng.correlations(2*concentration + d - 1, identity(d))
