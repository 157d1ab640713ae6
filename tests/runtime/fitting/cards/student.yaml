name: Student
support: real
parameters:
  power: power > 1/2
fixed:
  location: real
  scale: positive
natural:
  theta: -power
t: log(1 + ((x - location)/scale)**2)
F: log(scale) + log(pi)/2 + lgamma(-theta - 1/2) - lgamma(-theta)
k: 0
