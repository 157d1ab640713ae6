name: Categorical
title: Categorical distribution
notes: One of d outcomes, written as a vector with a single 1 and otherwise 0.
support: count_vector, total(x) == 1
parameters:
  p: simplex
natural:
  theta: log(head(p)/last(p))
t: head(x)
F: log(1 + total(exp(theta)))
k: 0
sampler: rng.counts(1, p)
scipy: multinomial(n=1, p=p)
prior: Dirichlet
fisher_rao: 2*acos(total(sqrt(p_p*p_q)))
fisher_rao_stable: 4*atan(norm(sqrt(p_p) - sqrt(p_q))/norm(sqrt(p_p) + sqrt(p_q)))
