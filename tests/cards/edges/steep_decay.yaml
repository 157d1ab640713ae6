name: SteepDecay
support: positive
parameters: {rate: x > 2}
natural: {theta: -rate}
t: x
F: -log(-theta)
k: 0
