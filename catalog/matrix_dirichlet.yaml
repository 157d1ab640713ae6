name: MatrixDirichlet
title: Matrix Dirichlet distribution
notes: >-
  A stochastic matrix with independent Dirichlet rows, the conjugate prior of a Markov chain's
  transitions. The density is taken over all columns but the last.
support: stochastic_matrix
parameters:
  alpha: positive_matrix
natural:
  theta: alpha - 1
t: log(x)
F: total(lgamma(theta + 1)) - total(lgamma(row_totals(theta + 1)))
k: 0
mean: alpha/across(row_totals(alpha))
variance: >-
  alpha*(across(row_totals(alpha)) - alpha)/across(row_totals(alpha)**2*(row_totals(alpha) + 1))
sampler: rng.proportions(alpha)
