name: RisingShapes
support: positive_vector
parameters: {rise: positive_vector}
natural: {theta: rise}
t: total(log(x)) - cumsum(log(x)) + log(x)
F: total(lgamma(cumsum(theta)))
k: -total(x + log(x))
