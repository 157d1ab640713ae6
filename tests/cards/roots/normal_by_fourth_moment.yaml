name: NormalByFourthMoment
support: real
parameters: {moment: positive}
natural: {theta: -sqrt(3/moment)/2}
t: x**2
F: log(-pi/theta)/2
k: 0
