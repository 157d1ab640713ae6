name: PoissonTable
support: count_matrix
parameters: {rate: positive_matrix}
natural: {theta: log(rate)}
t: x
F: total(exp(theta))
k: -total(lgamma(x + 1))
sampler: rng.poisson(rate)
