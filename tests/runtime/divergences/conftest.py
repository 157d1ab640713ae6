import pytest

from expfam_runtime.precision.escalation import Escalation


@pytest.fixture
def climbers(monkeypatch):
    """How many entries left float64 ("all"), and how many of them reached Arb ("arb")."""
    counts, run, run_arb = {"all": 0, "arb": 0}, Escalation.run, Escalation._run_arb

    def counted(self):
        counts["all"] += self.group.size
        run(self)

    def counted_arb(self, rows):
        counts["arb"] += len(rows)
        run_arb(self, rows)

    monkeypatch.setattr(Escalation, "run", counted)
    monkeypatch.setattr(Escalation, "_run_arb", counted_arb)
    return counts
