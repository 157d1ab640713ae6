name: PoissonByRootLog
support: count
parameters: {a: positive}
natural: {theta: sqrt(a)}
t: x
F: exp(theta)
k: -lgamma(x + 1)
