name: NormalByBoundedMean
support: real
parameters: {r: real}
natural: {theta: r/sqrt(1 + r**2)}
t: x
F: theta**2/2
k: -x**2/2 - log(2*pi)/2
