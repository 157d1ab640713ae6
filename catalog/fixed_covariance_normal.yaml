name: FixedCovarianceNormal
title: Multivariate normal distribution, known covariance
notes: Its divergence is half the squared Mahalanobis distance.
support: real_vector
parameters:
  mean: {domain: real_vector, symbol: \mu}
fixed:
  covariance: {domain: positive_definite, symbol: \Sigma}
natural:
  theta: matvec(inv(covariance), mean)
t: x
F: inner(theta, matvec(covariance, theta))/2 + logdet(covariance)/2 + d*log(2*pi)/2
k: -inner(x, matvec(inv(covariance), x))/2
mean_k: -(inner(mean, matvec(inv(covariance), mean)) + d)/2
sampler: mean + matvec(cholesky(covariance), rng.noise(d))
scipy: multivariate_normal(mean=mean, cov=covariance)
fisher_rao: sqrt(inner(mean_p - mean_q, matvec(inv(covariance), mean_p - mean_q)))
