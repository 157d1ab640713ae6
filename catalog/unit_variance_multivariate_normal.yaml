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
