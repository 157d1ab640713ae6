name: UnitBell
support: 0 < x < 1
parameters: {m: real, v: positive}
natural: {theta1: m/v, theta2: -1/(2*v)}
t: [x, x**2]
F: -theta1**2/(4*theta2) + log(sqrt(pi/(-theta2))/2) + log(erf(sqrt(-theta2)*(1 + theta1/(2*theta2))) - erf(sqrt(-theta2)*theta1/(2*theta2)))
k: 0
