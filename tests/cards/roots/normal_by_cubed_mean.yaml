name: NormalByCubedMean
support: real
parameters: {mean: real}
natural: {theta: mean**3}
t: x
F: theta**2/2
k: -x**2/2 - log(2*pi)/2
