"""Choose the number of components of a gamma mixture by BIC."""

import matplotlib.pyplot as plt

import expfam as ef

truth = ef.Mixture(ef.Gamma(shape=[2, 20, 60], scale=[1.0, 0.45, 0.3]), [0.4, 0.35, 0.25])
x = truth.sample(1000, rng=0)

fit = ef.fit_mixture(ef.Gamma, x, n_components=range(1, 5))
print(fit.mixture)

figure, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
counts, bics = list(fit.bic_table), list(fit.bic_table.values())
left.plot(counts, bics, "o-")
left.set(xlabel="components", ylabel="BIC", xticks=counts, title=f"Lowest at {fit.n_components}")
ef.plot(fit.mixture, x, ax=right)
figure.savefig("choose_components.png")
print("wrote choose_components.png")
