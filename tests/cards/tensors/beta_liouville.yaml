name: BetaLiouville
support: positive_vector, total(x) < 1
parameters: {alpha: positive_vector, a: positive, b: positive}
natural: {theta1: alpha - 1, theta2: a - total(alpha), theta3: b - 1}
t: [log(x), log(total(x)), log(1 - total(x))]
F: total(lgamma(theta1 + 1)) - lgamma(total(theta1 + 1)) + lbeta(theta2 + total(theta1 + 1), theta3 + 1)
k: 0
