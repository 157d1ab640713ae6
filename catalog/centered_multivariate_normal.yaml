name: CenteredMultivariateNormal
title: Centered multivariate normal distribution
notes: A normal vector whose mean is known to be zero.
support: real_vector
parameters:
  covariance: {domain: positive_definite, symbol: \Sigma}
natural:
  theta: -inv(covariance)/2
t: outer(x, x)
F: d*log(pi)/2 - logdet(-theta)/2
k: 0
mean: 0
variance: covariance
sampler: matvec(cholesky(covariance), rng.noise(d))
scipy: multivariate_normal(cov=covariance)
prior: InverseWishart
