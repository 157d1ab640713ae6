name: MultivariateNormal
title: Multivariate normal distribution
notes: The second statistic carries a minus sign, which makes its natural parameter positive definite.
support: real_vector
parameters:
  mean: {domain: real_vector, symbol: \mu}
  covariance: {domain: positive_definite, symbol: \Sigma}
natural:
  theta1: matvec(inv(covariance), mean)
  theta2: inv(covariance)/2
t:
  - x
  - -outer(x, x)
F: trace(matmul(inv(theta2), outer(theta1, theta1)))/4 - logdet(theta2)/2 + d*log(pi)/2
k: 0
sampler: mean + matvec(cholesky(covariance), rng.noise(d))
scipy: multivariate_normal(mean=mean, cov=covariance)
