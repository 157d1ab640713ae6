name: Litter
support: count, x <= 12
parameters: {a: real, b: real}
natural: {theta1: a, theta2: b}
t: [x, x*(12 - x)]
F: log(1*exp(0*theta1 + 0*theta2) + 12*exp(1*theta1 + 11*theta2) + 66*exp(2*theta1 + 20*theta2) + 220*exp(3*theta1 + 27*theta2) + 495*exp(4*theta1 + 32*theta2) + 792*exp(5*theta1 + 35*theta2) + 924*exp(6*theta1 + 36*theta2) + 792*exp(7*theta1 + 35*theta2) + 495*exp(8*theta1 + 32*theta2) + 220*exp(9*theta1 + 27*theta2) + 66*exp(10*theta1 + 20*theta2) + 12*exp(11*theta1 + 11*theta2) + 1*exp(12*theta1 + 0*theta2))
k: log(binomial(12, x))
