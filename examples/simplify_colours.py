"""Describe a photograph's colours by a large mixture, and simplify it without the pixels."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.datasets import load_sample_image

import expfam as ef

photo = load_sample_image("china.jpg")[::3, ::3] / 255
pixels = photo.reshape(-1, 3)

# A kernel density estimate: one narrow component on each of 500 pixels.
centres = np.random.default_rng(0).choice(pixels, 500)
large = ef.Mixture(ef.MultivariateNormal(mean=centres, covariance=0.03**2 * np.eye(3)))

figure, axes = plt.subplots(2, 2, figsize=(8, 6), layout="constrained")
axes[0, 0].imshow(photo)
axes[0, 0].set(title="The photograph", xticks=[], yticks=[])
losses = []
for ax, size in zip(axes.flat[1:], (16, 6, 2), strict=True):
    small = ef.simplify_mixture(large, size)
    losses.append(ef.mixture_kl(large, small, n_samples=10_000))
    ax.imshow(small.components.mean[small.labels(photo)])
    ax.set(title=f"{size} of 500 components: KL {losses[-1]:.2f}", xticks=[], yticks=[])
figure.savefig("simplify_colours.png")
print("wrote simplify_colours.png")
