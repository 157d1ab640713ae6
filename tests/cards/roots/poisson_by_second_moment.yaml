name: PoissonBySecondMoment
support: count
parameters: {moment: positive}
natural: {theta: log((sqrt(1 + 4*moment) - 1)/2)}
t: x
F: exp(theta)
k: -lgamma(x + 1)
