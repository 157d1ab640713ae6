name: Beta
title: Beta distribution
notes: A distribution of proportions, and the conjugate prior of a probability of success.
support: 0 < x < 1
parameters:
  alpha: {domain: positive, symbol: \alpha, typical: [2, 2, 5]}
  beta: {domain: positive, symbol: \beta, typical: [2, 5, 1]}
natural:
  theta1: alpha - 1
  theta2: beta - 1
t:
  - log(x)
  - log(1 - x)
F: lbeta(theta1 + 1, theta2 + 1)
k: 0
mean: alpha/(alpha + beta)
variance: alpha*beta/((alpha + beta)**2*(alpha + beta + 1))
sampler: rng.beta(alpha, beta)
scipy: beta(a=alpha, b=beta)

published:
  source: Nielsen and Garcia, arXiv:0911.4863v1, section 13
  notation: {a: alpha, b: beta}  # its estimates have no hats
  symbols: {a: \alpha, b: \beta, digamma: \Psi}
  pdf: x**(alpha - 1)*(1 - x)**(beta - 1)/beta(alpha, beta)
  support: blank
  kl:
    printed: >
      log(beta(alpha_q, beta_q)/beta(alpha_p, beta_p))
      - (beta_q - beta_p)*digamma(alpha_p) - (beta_q - beta_p)*digamma(beta_p)
      + (alpha_q - alpha_p + beta_q - beta_p)*digamma(alpha_p + alpha_q)
    erratum: The first digamma has the wrong coefficient, and the last has the wrong argument.
  mle:
    printed:
      - derivative(beta(a, b), a) == beta(a, b)*sum(log(x))
      - derivative(beta(a, b), b) == beta(a, b)*sum(log(1 - x))
    erratum: Both equations need means over the sample, not sums.
  source_domain: blank  # only the coordinates are named
  natural_domain: blank
  expectation_domain: blank
  source_to_natural: blank
  natural_to_source: blank
  source_to_expectation: blank
  expectation_to_source: blank
  F: log(beta(theta1 + 1, theta2 + 1))
  grad_F:
    - digamma(theta1 + 1) - digamma(theta1 + theta2 + 2)
    - digamma(theta2 + 1) - digamma(theta1 + theta2 + 2)
  G: blank  # said to have no closed form, like its gradient
  grad_G: blank
  t: [log(x), log(1 - x)]
  k: blank
