name: FourLevels
support: count, x <= 3
parameters: {tilt: real, bend: real}
natural: {theta1: tilt, theta2: bend}
t: [x, x**2]
F: log(1 + exp(theta1 + theta2) + exp(2*theta1 + 4*theta2) + exp(3*theta1 + 9*theta2))
k: 0
