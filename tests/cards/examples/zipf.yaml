name: Zipf
support: positive_count
parameters:
  exponent: exponent > 1
natural:
  theta: -exponent
t: log(x)
F: log(zeta(-theta))
k: 0
