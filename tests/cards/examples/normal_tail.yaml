name: NormalTail
fixed:
  a: real
  s: positive
support: x > a
parameters:
  mu: real
natural:
  theta: mu/s**2
t: x
F: s**2*theta**2/2 + log(1 - ndtr((a - s**2*theta)/s))
k: -x**2/(2*s**2) - log(s*sqrt(2*pi))
