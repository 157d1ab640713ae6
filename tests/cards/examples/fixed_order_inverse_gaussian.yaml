name: FixedOrderInverseGaussian
support: positive
parameters:
  a: positive
  b: positive
fixed:
  order: real
natural:
  theta1: -a/2
  theta2: -b/2
t:
  - x
  - 1/x
F: log(2*besselk(order, 2*sqrt(theta1*theta2))) + order*log(theta2/theta1)/2
k: (order - 1)*log(x)
