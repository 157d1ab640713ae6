"""The compiler's stages, in order, for one card.

    card/     YAML -> Card                 names, shapes and domains; a card never runs code
    derive/   Card -> Derivation           gradients, duals, conversions, KL and the MLE
    verify/   Derivation -> Report         against first principles and against what is published
    emit/     Derivation -> Python         in the forms that stabilise/ chooses
    typeset/  Derivation, Report -> Page   the flash card

`command/` runs this over many cards, and writes the files.
"""

import gc
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from expfam_generator.card.load import load_card
from expfam_generator.derive import derive
from expfam_generator.derive.model import Derivation
from expfam_generator.emit.module import emit_module
from expfam_generator.errors import CardError
from expfam_generator.outcome import Outcome, Products
from expfam_generator.typeset.page import build_page
from expfam_generator.typeset.tex import flash_card
from expfam_generator.verify.card import check_definition, verify_card, vetted
from expfam_generator.verify.model import Check, Report
from expfam_generator.verify.module import verify_module
from expfam_generator.verify.published import as_json, judge, mismatches
from expfam_runtime.compiler.kernel import compiling

_OBJECTS_BETWEEN_COLLECTIONS = 100_000


def build(path: Path) -> Outcome:
    """Verify a card and, if it passes, give its module and its flash card."""
    outcome = Outcome(path)
    with suppress(_Stopped):
        derivation, report, module = _verified(outcome)
        with _stage("typesetting", outcome):
            page = build_page(derivation, report)
            outcome.products = Products(module, flash_card(page), page.to_json())
    return outcome


def verify(path: Path) -> Outcome:
    """Give the verdicts on a card, on what is published about it, and on its emitted code."""
    outcome = Outcome(path)
    with suppress(_Stopped):
        _verified(outcome)
    return outcome


def _verified(outcome: Outcome) -> tuple[Derivation, Report, str]:
    with _stage("loading", outcome):
        card = load_card(outcome.path)
        outcome.name, outcome.prior = card.name, card.prior
    with _stage("checking the definition", outcome):
        check_definition(card)
    with _stage("deriving", outcome):
        derivation = vetted(derive(card))
        outcome.remarks += derivation.remarks
    with _stage("verifying the formulas", outcome):
        checks = verify_card(derivation)
        _record(checks, outcome)
    with _stage("judging the published cells", outcome):
        cells = judge(derivation)
        outcome.verdicts += [as_json(card, cell) for cell in cells]
        outcome.errors += map(str, mismatches(card, cells))
    with _stage("emitting the module", outcome):
        module = emit_module(derivation)
    with _stage("verifying the module", outcome):
        code_checks = verify_module(derivation, module)
        _record(code_checks, outcome)
    return derivation, Report(checks + code_checks, cells), module


def _record(checks: tuple[Check, ...], outcome: Outcome) -> None:
    outcome.verdicts += [
        {
            "family": outcome.name,
            "row": check.row,
            "verdict": check.verdict.value,
            "published": False,
            "method": check.method,
        }
        for check in checks
    ]


class _Stopped(Exception):
    """A stage left errors in the outcome, so the later ones do not run."""


@contextmanager
def _stage(activity: str, outcome: Outcome) -> Iterator[None]:
    # sympy and mpmath make millions of small objects, and hardly a cycle among them.
    thresholds = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        # Each formula is run on a few numbers only, which takes less time than compiling it.
        with compiling(False):
            yield
    except CardError as error:
        outcome.errors.append(str(error))
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        outcome.errors.append(
            f"{outcome.path}: internal error while {activity}: {type(error).__name__}: {error} "
            f"(in {place.name}, {Path(place.filename).name}:{place.lineno})"
        )
    finally:
        gc.set_threshold(*thresholds)
    if outcome.errors:
        raise _Stopped
