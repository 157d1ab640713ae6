name: ExponentialByAnyMoment
fixed: {order: positive}
support: positive
parameters: {moment: positive}
natural: {theta: -(gamma(order + 1)/moment)**(1/order)}
t: x
F: -log(-theta)
k: 0
