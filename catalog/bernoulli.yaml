name: Bernoulli
title: Bernoulli distribution
notes: One trial, which succeeds with probability p. The natural parameter is the log odds.
support: binary
parameters:
  p: {domain: probability, typical: [0.2, 0.5, 0.7]}
natural:
  theta: log(p/(1 - p))
t: x
F: log(1 + exp(theta))
k: 0
sampler: rng.binomial(1, p)
scipy: bernoulli(p=p)
prior: Beta
fisher_rao: 2*abs(asin(sqrt(p_p)) - asin(sqrt(p_q)))
fisher_rao_stable: >-
  2*atan(abs(p_p - p_q)/(sqrt(p_p*(1 - p_p)) + sqrt(p_q*(1 - p_q))))

published:
  source: Nielsen and Garcia, arXiv:0911.4863v1, section 8
  pdf: p**x*(1 - p)**(1 - x)
  support: binary
  kl: log((1 - p_p)/(1 - p_q)) - p_p*log(p_q*(1 - p_p)/(p_p*(1 - p_q)))
  mle: sum(x)/N
  source_domain: probability
  natural_domain:
    printed: positive
    erratum: The log odds take every real value. They are negative when p is below one half.
  expectation_domain: probability
  source_to_natural: log(p/(1 - p))
  natural_to_source: exp(theta)/(1 + exp(theta))
  source_to_expectation: p
  expectation_to_source: eta
  F: log(1 + exp(theta))
  grad_F: exp(theta)/(1 + exp(theta))
  G: log(eta/(1 - eta))*eta - log(1/(1 - eta)) + C
  grad_G: log(eta/(1 - eta))
  t: x
  k: 0
