"""Infer the size of all losses from claims, which hide the small ones and cap the large ones."""

import numpy as np

import expfam as ef

# A loss below its policy's deductible is never reported, and one above the limit is paid up to it.
truth, rng = ef.LogNormal(mean_of_log=7, variance_of_log=1.5), np.random.default_rng(0)
loss, deductible, limit = truth.sample(2000, rng), rng.choice([250, 500, 1000], 2000), 20_000
reported = loss > deductible
claim, deductible = np.minimum(loss[reported], limit), deductible[reported]

families = [ef.LogNormal, ef.Weibull, ef.Exponential, ef.InverseGamma]
ranking = ef.compare(families, claim, censored=claim == limit, truncated=(deductible, None))
best = ranking[0]
print(ranking, best, sep="\n\n")

low, high = best.interval(lambda member: member.ppf(0.99))
print(
    f"\n1 loss in 100 exceeds {best.member.ppf(0.99):.0f} (95% interval: {low:.0f} to {high:.0f})"
)

ranking.plot().savefig("claims_with_a_deductible.png")
print("wrote claims_with_a_deductible.png")
