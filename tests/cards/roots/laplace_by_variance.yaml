name: LaplaceByVariance
support: real
parameters: {variance: positive}
natural: {theta: -sqrt(2/variance)}
t: abs(x)
F: log(2) - log(-theta)
k: 0
