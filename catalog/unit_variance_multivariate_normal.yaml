name: UnitVarianceMultivariateNormal
title: Multivariate normal distribution, identity covariance
notes: Also called isotropic. Its divergence is half the squared Euclidean distance, as in k-means.
support: real_vector
parameters:
  mean: {domain: real_vector, symbol: \mu}
natural:
  theta: mean
t: x
F: inner(theta, theta)/2 + d*log(2*pi)/2
k: -inner(x, x)/2
mean_k: -(inner(mean, mean) + d)/2
sampler: mean + rng.noise(d)
scipy: multivariate_normal(mean=mean)
prior: MultivariateNormal
fisher_rao: norm(mean_p - mean_q)

published:
  source: Nielsen and Garcia, arXiv:0911.4863v1, section 5
  pdf: exp(-inner(x - mean, x - mean)/2)/(2*pi)**(d/2)
  support: real_vector
  kl: inner(mean_q - mean_p, mean_q - mean_p)/2
  mle: sum(x)/N
  source_domain: real_vector
  natural_domain: blank  # only the coordinate is named, here and in the next row
  expectation_domain: blank
  source_to_natural: mean
  natural_to_source: theta
  source_to_expectation: mean
  expectation_to_source: eta
  F: inner(theta, theta)/2 + d*log(2*pi)/2
  grad_F: theta
  G:
    left: G(\eta) = F(\theta)
    printed: 1/2*inner(eta, eta) + d/2*log(2*pi)
    erratum: The source takes G to be F, but the constant changes sign in the conjugate.
  grad_G: eta
  t: x
  k: -inner(x, x)/2
