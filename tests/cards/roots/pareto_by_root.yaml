name: ParetoByRoot
support: x > 1
parameters: {excess: positive}
natural: {theta: -2 - sqrt(1 + excess)}
t: log(x)
F: -log(-theta - 1)
k: 0
