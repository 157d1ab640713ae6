"""Cluster scikit-learn's handwritten digits, each pixel a Bernoulli variable, without labels."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_digits

import expfam as ef

images, digits = load_digits(return_X_y=True)
ink = images > 7  # 1,797 rows of 64 independent columns

mixture = ef.fit_mixture(ef.Bernoulli, ink, n_components=12).mixture
clusters = mixture.labels(ink)

votes = np.array([np.bincount(digits[clusters == j], minlength=10) for j in range(12)])
purity = votes.max(axis=1).sum() / len(digits)
print(f"{purity:.0%} of the images show the commonest digit of their cluster")

figure, axes = plt.subplots(2, 6, figsize=(9, 3.6), layout="constrained")
for ax, j in zip(axes.flat, votes.argmax(axis=1).argsort(), strict=True):
    ax.imshow(mixture.components.p[j].reshape(8, 8), cmap="gray_r", vmin=0, vmax=1)
    ax.set(title=f"{votes[j].argmax()}: {votes[j].max()} of {votes[j].sum()}", xticks=[], yticks=[])
figure.savefig("cluster_digits.png")
print("wrote cluster_digits.png")
