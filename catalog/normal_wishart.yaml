name: NormalWishart
title: Normal-Wishart distribution
notes: >-
  The conjugate prior of a normal's mean m and precision matrix P. The precision is Wishart and,
  given it, the mean is normal about the location with the pseudocount times that precision.
support: {m: real_vector, P: positive_definite}
parameters:
  location: {domain: real_vector, symbol: \mu}
  pseudocount: {domain: positive, symbol: \kappa, typical: [1, 2, 5]}
  df: {domain: df > d - 1, symbol: \nu, typical: [8, 10, 14]}
  scale: {domain: positive_definite, symbol: W}
natural:
  theta1: (df - d)/2
  theta2: -(inv(scale) + pseudocount*outer(location, location))/2
  theta3: pseudocount*location
  theta4: -pseudocount/2
t:
  - logdet(P)
  - P
  - matvec(P, m)
  - inner(m, matvec(P, m))
F: >-
  lmvgamma(theta1 + d/2, d)
  - (theta1 + d/2)*logdet(outer(theta3, theta3)/(4*theta4) - theta2) + d*log(-pi/theta4)/2
k: 0
mean:
  - location + where(df > d, 0, inf)
  - df*scale
# The mean from its Student t marginal, then the precision given the mean.
sampler:
  - location + matvec(cholesky(inv(scale)), rng.noise(d))/sqrt(pseudocount*rng.chisquare(df - d + 1))
  - rng.gram(df + 1, inv(inv(scale) + pseudocount*outer(m - location, m - location)))
