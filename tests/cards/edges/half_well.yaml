name: HalfWell
support: positive
parameters: {a: positive, b: positive}
natural: {theta1: -a, theta2: -b}
t: [x**2, x**4]
F: log(theta1/theta2)/2 - theta1**2/(8*theta2) + log(besselk(1/4, -theta1**2/(8*theta2))/4)
k: 0
