name: Wait
support: positive
parameters:
  k: positive
  scale: {domain: positive, symbol: \theta}
natural: {a: k - 1, b: -1/scale}
t: [log(x), x]
F: lgamma(a + 1) - (a + 1)*log(-b)
k: 0
