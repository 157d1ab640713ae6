name: Spin
support: integer, -1 <= x <= 1
parameters:
  field: real
  anisotropy: real
natural:
  theta1: field
  theta2: anisotropy
t:
  - x
  - x**2
F: log(1 + 2*exp(theta2)*cosh(theta1))
k: 0
