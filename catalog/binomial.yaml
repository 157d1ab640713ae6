name: Binomial
title: Binomial distribution
notes: The number of successes in n independent trials, each with probability p.
support: count, x <= n
parameters:
  p: {domain: probability, typical: [0.2, 0.5, 0.7]}
fixed:
  n: {domain: positive_count, typical: [10, 10, 10]}
natural:
  theta: log(p/(1 - p))
t: x
F: n*log(1 + exp(theta)) - log(factorial(n))
k: -log(factorial(x)*factorial(n - x))
sampler: rng.binomial(n, p)
scipy: binom(n=n, p=p)
prior: Beta
fisher_rao: 2*sqrt(n)*abs(asin(sqrt(p_p)) - asin(sqrt(p_q)))
fisher_rao_stable: >-
  2*sqrt(n)*atan(abs(p_p - p_q)/(sqrt(p_p*(1 - p_p)) + sqrt(p_q*(1 - p_q))))

published:
  source: Nielsen and Garcia, arXiv:0911.4863v1, section 9
  symbols: {N: n}  # the size of the sample has the letter of the trials
  pdf: factorial(n)/(factorial(x)*factorial(n - x))*p**x*(1 - p)**(n - x)
  support:
    printed: positive_count
    erratum: A count of zero is left out, and counts above n are let in.
  kl: n*(1 - p_p)*log((1 - p_p)/(1 - p_q)) + n*p_p*log(p_p/p_q)
  mle:
    printed: 1/N*sum(x)
    erratum: This is the mean count. It must still be divided by the number of trials.
  source_domain: probability
  natural_domain: real
  expectation_domain:
    printed: positive
    erratum: The domain is too wide. The mean count stays below n.
  source_to_natural: log(p/(1 - p))
  natural_to_source: exp(theta)/(1 + exp(theta))
  source_to_expectation: n*p
  expectation_to_source: eta/n
  F: n*log(1 + exp(theta)) - log(factorial(n))
  grad_F: n*exp(theta)/(1 + exp(theta))
  G: eta*log(eta/(n - eta)) - n*log(n/(n - eta)) + C
  grad_G: log(eta/(n - eta))
  t: x
  k: -log(factorial(x)*factorial(n - x))
