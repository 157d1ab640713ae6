name: Burr
support: positive
parameters:
  tail: positive
fixed:
  power: positive
natural:
  theta: -tail - 1
t: log(1 + x**power)
F: -log(-theta - 1)
k: log(power) + (power - 1)*log(x)
