name: GammaByShapeAndVariance
support: positive
parameters: {shape: positive, variance: positive}
natural: {theta1: shape - 1, theta2: -sqrt(shape/variance)}
t: [log(x), x]
F: lgamma(theta1 + 1) - (theta1 + 1)*log(-theta2)
k: 0
