name: DiscreteLaplace
support: integer
parameters:
  decay: positive
natural:
  theta: -decay
t: abs(x)
F: -log(tanh(-theta/2))
k: 0
