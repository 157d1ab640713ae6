name: NormalInverseWishart
title: Normal-inverse-Wishart distribution
notes: >-
  The conjugate prior of a normal's mean m and covariance V. The covariance is inverse Wishart and,
  given it, the mean is normal about the location with covariance V divided by the pseudocount.
support: {m: real_vector, V: positive_definite}
parameters:
  location: {domain: real_vector, symbol: \mu}
  pseudocount: {domain: positive, symbol: \kappa, typical: [1, 2, 5]}
  df: {domain: df > d - 1, symbol: \nu, typical: [8, 10, 14]}
  scale: {domain: positive_definite, symbol: S}
natural:
  theta1: -(df + d + 2)/2
  theta2: -(scale + pseudocount*outer(location, location))/2
  theta3: pseudocount*location
  theta4: -pseudocount/2
t:
  - logdet(V)
  - inv(V)
  - matvec(inv(V), m)
  - inner(m, matvec(inv(V), m))
F: >-
  lmvgamma(-theta1 - d/2 - 1, d)
  + (theta1 + d/2 + 1)*logdet(outer(theta3, theta3)/(4*theta4) - theta2) + d*log(-pi/theta4)/2
k: 0
mean:
  - location + where(df > d, 0, inf)
  - scale*where(df > d + 1, 1/(df - d - 1), inf)
# The mean from its Student t marginal, then the covariance given the mean.
sampler:
  - location + matvec(cholesky(scale), rng.noise(d))/sqrt(pseudocount*rng.chisquare(df - d + 1))
  - inv(rng.gram(df + 1, inv(scale + pseudocount*outer(m - location, m - location))))
