name: GeometricByVariance
support: count
parameters: {variance: positive}
natural: {theta: log(1 - 2/(1 + sqrt(1 + 4*variance)))}
t: x
F: -log(1 - exp(theta))
k: 0
