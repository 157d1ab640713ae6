name: Gumbel
support: real
parameters:
  location: real
fixed:
  scale: positive
natural:
  theta: -exp(location/scale)
t: exp(-x/scale)
F: log(scale) - log(-theta)
k: -x/scale
