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
prior: NormalInverseWishart

published:
  source: Nielsen and Garcia, arXiv:0911.4863v1, section 4
  pdf: >
    exp(-inner(x - mean, matvec(inv(covariance), x - mean))/2)
    / ((2*pi)**(d/2)*det(covariance)**(1/2))
  support: real_vector
  kl: >
    (log(det(covariance_q)/det(covariance_p)) + trace(matmul(inv(covariance_q), covariance_p)))/2
    + (inner(mean_q - mean_p, matvec(inv(covariance_q), mean_q - mean_p)) - d)/2
  mle:
    mean: sum(x)/N
    covariance: sum(outer(x - mean, x - mean))/N
  source_domain: [real_vector, positive_definite]
  natural_domain: blank  # only the coordinates are named, here and in the next row
  expectation_domain: blank
  source_to_natural:
    - matvec(inv(covariance), mean)
    - inv(covariance)/2
  natural_to_source:
    - matvec(inv(theta2), theta1)/2
    - inv(theta2)/2
  source_to_expectation:
    - mean
    - -(covariance + outer(mean, mean))
  expectation_to_source:
    - eta1
    - -(eta2 + outer(eta1, eta1))
  F: trace(matmul(inv(theta2), outer(theta1, theta1)))/4 - log(det(theta2))/2 + d*log(pi)/2
  grad_F:
    - matvec(inv(theta2), theta1)/2
    - -inv(theta2)/2 - outer(matvec(inv(theta2), theta1), matvec(inv(theta2), theta1))/4
  G: -log(1 + inner(eta1, matvec(inv(eta2), eta1)))/2 - log(det(-eta2))/2 - d*log(2*pi*e)/2
  grad_G:
    - -matvec(inv(eta2 + outer(eta1, eta1)), eta1)
    - -inv(eta2 + outer(eta1, eta1))/2
  t:
    - x
    - -outer(x, x)
  k: 0
