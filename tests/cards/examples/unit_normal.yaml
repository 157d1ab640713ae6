name: UnitNormal
support: 0 <= x <= 1
parameters:
  mu: real
  sigma: positive
natural:
  theta1: mu/sigma**2
  theta2: -1/(2*sigma**2)
t: [x, x**2]
F: -theta1**2/(4*theta2) + log(pi/(-theta2))/2 + log(ndtr((1 + theta1/(2*theta2))*sqrt(-2*theta2)) - ndtr(theta1/(2*theta2)*sqrt(-2*theta2)))
k: 0
