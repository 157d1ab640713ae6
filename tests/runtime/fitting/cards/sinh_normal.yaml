name: SinhNormal
support: real
parameters:
  centre: real
  spread: positive
fixed:
  bend: positive
natural:
  theta1: centre/spread
  theta2: -1/(2*spread)
t:
  - sinh(bend*x)/bend
  - (sinh(bend*x)/bend)**2
F: -theta1**2/(4*theta2) + log(-pi/theta2)/2
k: log(cosh(bend*x))
