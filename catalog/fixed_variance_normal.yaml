name: FixedVarianceNormal
title: Normal distribution, fixed variance
notes: A location family. Its divergence is a squared distance, so it is the model behind least squares.
support: real
parameters:
  mean: {domain: real, symbol: \mu, typical: [-2, 0, 3]}
fixed:
  variance: {domain: positive, symbol: \sigma^2, typical: [2, 2, 2]}
natural:
  theta: mean/variance
t: x
F: (variance*theta**2 + log(2*pi*variance))/2
k: -x**2/(2*variance)
mean_k: -(mean**2 + variance)/(2*variance)
sampler: rng.normal(mean, sqrt(variance))
scipy: norm(loc=mean, scale=sqrt(variance))
