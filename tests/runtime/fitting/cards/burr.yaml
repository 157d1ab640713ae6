name: Burr
support: positive
parameters:
  tail: positive
fixed:
  power: positive
  scale: positive
natural:
  theta: -tail - 1
t: log(1 + (x/scale)**power)
F: power*log(scale) - log(power) - log(-theta - 1)
k: (power - 1)*log(x)
