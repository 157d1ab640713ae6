name: MatrixNormalWishart
title: Matrix normal-Wishart distribution
notes: >-
  The conjugate prior of a multivariate regression's coefficients B and precision matrix P. The
  precision is Wishart and, given it, B is matrix normal with the inverse of P among its columns.
support: {B: real_matrix, P: positive_definite}
parameters:
  location: {domain: real_matrix, symbol: M}
  rowcov: {domain: positive_definite(rows), symbol: U}
  df: {domain: df > d - 1, symbol: \nu, typical: [8, 10, 14]}
  scale: {domain: positive_definite, symbol: W}
natural:
  theta1: (df + rows - d - 1)/2
  theta2: -(inv(scale) + matmul(transpose(location), matmul(inv(rowcov), location)))/2
  theta3: matmul(inv(rowcov), location)
  theta4: -inv(rowcov)/2
t:
  - logdet(P)
  - P
  - matmul(B, P)
  - matmul(B, matmul(P, transpose(B)))
let:
  a: theta1 + (d + 1 - rows)/2
F: >-
  lmvgamma(a, d) - a*logdet(-matmul(transpose(theta3), matmul(inv(-theta4), theta3))/4 - theta2)
  + d*(rows*log(pi) - logdet(-theta4))/2
k: 0
mean:
  - location + where(df > d, 0, inf)
  - df*scale
sampler:
  - location + matmul(matmul(cholesky(rowcov), rng.matrix_noise(rows, d)), transpose(cholesky(rng.inverse_gram(df, inv(scale)))))
  - rng.gram(df + rows, inv(inv(scale) + matmul(transpose(B - location), matmul(inv(rowcov), B - location))))
