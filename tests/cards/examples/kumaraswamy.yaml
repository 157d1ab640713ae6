name: Kumaraswamy
support: 0 < x < 1
parameters:
  b: positive
fixed:
  a: positive
natural:
  theta: b - 1
t: log(1 - x**a)
F: -log(a*(theta + 1))
k: (a - 1)*log(x)
