name: PowerByRoot
support: 0 < x < 1
parameters: {square: 0 < x < 4}
natural: {theta: 1 - sqrt(square)}
t: log(x)
F: -log(theta + 1)
k: 0
