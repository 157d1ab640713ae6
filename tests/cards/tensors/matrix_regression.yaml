name: MatrixRegression
support: real_matrix
fixed: {U: positive_definite}
parameters: {M: real_matrix, V: positive_definite}
natural:
  theta1: matmul(inv(U), matmul(M, inv(V)))
  theta2: -inv(V)/2
t: [x, "matmul(transpose(x), matmul(inv(U), x))"]
F: -trace(matmul(matmul(transpose(theta1), U), matmul(theta1, inv(theta2))))/4 - rows*logdet(-2*theta2)/2 + d*logdet(U)/2 + rows*d*log(2*pi)/2
k: 0
