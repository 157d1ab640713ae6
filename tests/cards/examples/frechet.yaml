name: Frechet
support: positive
parameters:
  scale: positive
fixed:
  shape: positive
natural:
  theta: -scale**shape
t: x**(-shape)
F: -log(-theta) - log(shape)
k: -(shape + 1)*log(x)
