"""Jobs for a pool of workers, which must be able to import them."""

import os
import time

from expfam_generator.outcome import Outcome


def obey(card):
    """Do as the file's name says, and otherwise report on the process."""
    if card.name == "die":
        os._exit(1)
    if card.name == "hang":
        time.sleep(600)
    return Outcome(card, remarks=[str(os.getpid()), os.environ.get("OPENBLAS_NUM_THREADS")])
