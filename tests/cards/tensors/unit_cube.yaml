name: UnitCube
support: 0 < x < 1, real_vector
parameters: {mean: 'positive_vector, mean < 1', count: positive_vector}
natural: {theta1: mean*count, theta2: (1 - mean)*count}
t: [log(x), log(1 - x)]
F: total(lbeta(theta1, theta2))
k: -total(log(x) + log(1 - x))
