name: ComplexNormal
title: Complex normal distribution
notes: >-
  The variance is the mean of the squared modulus of z less its mean, and the pseudo-variance
  that of its square. At a pseudo-variance of 0 the law is circular.
support: {domain: complex, symbol: z}
parameters:
  mean: {domain: complex, symbol: \mu}
  variance: {domain: positive, symbol: v}
  pseudo: {domain: 'complex, abs(pseudo) < variance', symbol: c}
natural:
  theta1: 2*(variance*mean - pseudo*conj(mean))/(variance**2 - abs(pseudo)**2)
  theta2: -variance/(variance**2 - abs(pseudo)**2)
  theta3: pseudo/(variance**2 - abs(pseudo)**2)
t:
  - x
  - abs(x)**2
  - x**2
F: >-
  (real(theta3*conj(theta1)**2) - theta2*abs(theta1)**2)/(4*(theta2**2 - abs(theta3)**2))
  - log(theta2**2 - abs(theta3)**2)/2 + log(pi)
k: 0
sampler:
  - mean_real + sqrt((variance + pseudo_real)/2)*rng.normal()
  - >-
    mean_imag + (pseudo_imag*(x_real - mean_real)
    + sqrt((variance**2 - abs(pseudo)**2)*(variance + pseudo_real)/2)*rng.normal())
    /(variance + pseudo_real)
