name: Multinomial
title: Multinomial distribution
notes: The counts of d outcomes in n independent trials. The others fix the last count, so t leaves it out.
support: count_vector, total(x) == n
parameters:
  p: simplex
fixed:
  n: {domain: positive_count, typical: [5, 5, 5]}
natural:
  theta: log(head(p)/last(p))
t: head(x)
F: n*log(1 + total(exp(theta))) - log(factorial(n))
k: -total(log(factorial(x)))
mean: n*p
sampler: rng.counts(n, p)
scipy: multinomial(n=n, p=p)
prior: Dirichlet
fisher_rao: 2*sqrt(n)*acos(total(sqrt(p_p*p_q)))
fisher_rao_stable: 4*sqrt(n)*atan(norm(sqrt(p_p) - sqrt(p_q))/norm(sqrt(p_p) + sqrt(p_q)))

published:
  source: Nielsen and Garcia, arXiv:0911.4863v1, section 10
  symbols: {d: k}
  pdf: factorial(n)/product(factorial(x))*product(p**x)
  support:
    printed: count_vector, x >= 1
    erratum: Counts of zero are left out, and nothing makes the counts add up to n.
  kl: n*last(p_p)*log(last(p_p)/last(p_q)) - n*total(head(p_p)*log(head(p_q)/head(p_p)))
  mle: {printed: x/n, observations: 1}
  source_domain: simplex
  natural_domain: real
  expectation_domain:
    printed: {eta: 0 <= eta <= n}
    erratum: The domain is too wide. The sum of the entries, and not only each one, stays below n.
  source_to_natural: log(head(p)/last(p))
  natural_to_source: append(exp(theta)/(1 + total(exp(theta))), 1/(1 + total(exp(theta))))
  source_to_expectation: n*head(p)
  expectation_to_source: append(eta/n, (n - total(eta))/n)
  F: n*log(1 + total(exp(theta))) - log(factorial(n))
  grad_F: n*exp(theta)/(1 + total(exp(theta)))
  G: total(eta*log(eta)) + (n - total(eta))*log(n - total(eta)) + C
  grad_G: log(eta/(n - total(eta)))
  t: head(x)
  k: -total(log(factorial(x)))
