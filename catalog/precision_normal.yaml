name: PrecisionNormal
title: Multivariate normal distribution, by its precision
notes: The precision matrix is the inverse of the covariance. Its zeros are conditional independences.
support: real_vector
parameters:
  mean: {domain: real_vector, symbol: \mu}
  precision: {domain: positive_definite, symbol: P}
natural:
  theta1: matvec(precision, mean)
  theta2: -precision/2
t:
  - x
  - outer(x, x)
F: inner(theta1, matvec(inv(-theta2), theta1))/4 - logdet(-theta2)/2 + d*log(pi)/2
k: 0
sampler: mean + matvec(cholesky(inv(precision)), rng.noise(d))
scipy: multivariate_normal(mean=mean, cov=inv(precision))
prior: NormalWishart
