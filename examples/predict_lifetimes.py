"""A network that predicts a member of your own family: lifetimes whose hazard grows with age.

It needs the `torch` extra.
"""

import subprocess
import sys
from importlib import import_module
from pathlib import Path

import torch

import expfam.torch

Path("wear.yaml").write_text("""
name: Wear
support: positive
parameters: {rate: positive}
natural: {theta: -rate}
t: exp(x) - 1
F: -log(-theta)
k: x
sampler: log(1 + rng.exponential(1/rate))
""")
subprocess.run(
    [sys.executable, "-m", "expfam_generator", "generate", "wear.yaml", "-o", "."], check=True
)
sys.path.insert(0, str(Path.cwd()))
Wear = expfam.torch.wrap(import_module("wear").Wear)

torch.manual_seed(0)
load = torch.rand(2000, 1) * 4 - 2
truth = Wear(rate=0.1 + load[:, 0] ** 2)
lifetimes = truth.sample()

network = torch.nn.Sequential(
    torch.nn.Linear(1, 16), torch.nn.Tanh(), torch.nn.Linear(16, Wear.unconstrained_size())
)
optimiser = torch.optim.Adam(network.parameters(), lr=0.05)
for _ in range(300):
    optimiser.zero_grad()
    predicted = Wear.from_unconstrained(network(load))
    (-predicted.log_prob(lifetimes).mean()).backward()
    optimiser.step()

error = torch.distributions.kl_divergence(truth, predicted).mean().item()
print(f"mean KL from the truth: {error:.4f} nats")
