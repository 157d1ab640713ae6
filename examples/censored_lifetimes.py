"""Choose a family for lifetimes, many of them unfinished, and bound the age at which 10% fail."""

import numpy as np

import expfam as ef

# Bearings go into service over 3,000 hours. At the end, those still running are censored.
truth, rng = ef.Weibull(scale=1800, shape=3), np.random.default_rng(0)
life, in_service = truth.sample(400, rng), rng.uniform(0, 3000, 400)
hours, running = np.minimum(life, in_service), life > in_service

families = [ef.Exponential, ef.Weibull, ef.Gamma, ef.LogNormal]
ranking = ef.compare(families, hours, censored=running)
best = ranking[0]
print(ranking, best, sep="\n\n")

low, high = best.interval(lambda member: member.ppf(0.1))
print(f"\n10% fail by {best.member.ppf(0.1):.0f} hours (95% interval: {low:.0f} to {high:.0f})")

ranking.plot().savefig("censored_lifetimes.png")
print("wrote censored_lifetimes.png")
