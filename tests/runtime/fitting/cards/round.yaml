name: Round
support: real_vector
parameters:
  mean: real_vector
fixed:
  variance: positive
natural:
  theta: mean/variance
t: x
F: variance*inner(theta, theta)/2 + d*log(2*pi*variance)/2
k: -inner(x, x)/(2*variance)
sampler: rng.normal(mean, sqrt(variance))
