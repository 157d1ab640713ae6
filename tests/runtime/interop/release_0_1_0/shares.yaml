name: Shares
support: simplex
parameters:
  counts: {domain: positive_vector, symbol: \eta}
natural: {theta: counts - 1}
t: log(x)
F: total(lgamma(theta + 1)) - lgamma(total(theta + 1))
k: 0
