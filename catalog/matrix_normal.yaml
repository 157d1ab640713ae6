name: MatrixNormal
title: Matrix normal distribution
notes: >-
  A rectangular matrix whose covariance is the Kronecker product of one among its rows and one among
  its columns. With those two unknown the family is curved, so they are fixed.
support: real_matrix
parameters:
  mean: {domain: real_matrix, symbol: M}
fixed:
  rowcov: {domain: positive_definite(rows), symbol: U}
  colcov: {domain: positive_definite, symbol: V}
natural:
  theta: matmul(inv(rowcov), matmul(mean, inv(colcov)))
t: x
F: >-
  inner(theta, matmul(rowcov, matmul(theta, colcov)))/2
  + (d*logdet(rowcov) + rows*logdet(colcov) + rows*d*log(2*pi))/2
k: -inner(x, matmul(inv(rowcov), matmul(x, inv(colcov))))/2
variance: outer(diagonal(rowcov), diagonal(colcov))
mean_k: >-
  -(inner(mean, matmul(inv(rowcov), matmul(mean, inv(colcov)))) + rows*d)/2
sampler: >-
  mean + matmul(matmul(cholesky(rowcov), rng.matrix_noise(rows, d)),
  transpose(cholesky(colcov)))
scipy: matrix_normal(mean=mean, rowcov=rowcov, colcov=colcov)
