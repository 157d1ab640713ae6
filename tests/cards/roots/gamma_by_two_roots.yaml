name: GammaByTwoRoots
support: positive
parameters: {a: positive, b: positive}
natural: {theta1: sqrt(a*b) - 1, theta2: -sqrt(a/b)}
t: [log(x), x]
F: lgamma(theta1 + 1) - (theta1 + 1)*log(-theta2)
k: 0
