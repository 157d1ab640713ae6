name: FallingRamp
support: 0 < x < 1
parameters: {rate: positive}
natural: {theta: -rate}
t: x
F: log(1 - exp(theta)) - log(-theta)
k: 0
