"""Run the sweep, and write its tables."""

import math
import warnings
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

import click
from tqdm import tqdm

import expfam as ef
from benchmarks.accuracy import frameworks, members, peers, report, sweep
from benchmarks.harness import OURS


def _peer_errors(peer: Callable[[Any], Any], pairs: list[tuple[Any, Any]]) -> Iterator[float]:
    for case, expected in pairs:
        try:
            with warnings.catch_warnings(action="ignore"):
                error = sweep.error(peer(case), expected)
        except NotImplementedError:
            continue
        except Exception:
            error = math.inf
        yield error


@click.command()
@click.option(
    "--family",
    "families",
    multiple=True,
    type=click.Choice(members.NAMES, case_sensitive=False),
    metavar="NAME",
)
@click.option("--operation", "operations", multiple=True, type=click.Choice(sweep.OPERATIONS))
@click.option("--rounds", default=30, type=click.IntRange(1), help="Members of each family.")
@click.option("--peers/--no-peers", "with_peers", default=True, help="Score SciPy and PyTorch too.")
@click.option(
    "--framework", type=click.Choice(["torch", "jax"]), help="Score its wrapped families."
)
@click.option("--dtype", type=click.Choice(list(frameworks.TOLERANCES)), default="float64")
@click.option("-o", "--output", type=click.Path(file_okay=False, path_type=Path), default="build")
def main(
    families: tuple[str, ...],
    operations: tuple[str, ...],
    rounds: int,
    with_peers: bool,
    framework: str | None,
    dtype: str,
    output: Path,
) -> None:
    """Score expfam and its peers against mpmath, into accuracy.md under build/.

    --family and --operation may be repeated. Each miss of expfam is printed, and fails the run.
    --framework scores expfam.torch or expfam.jax instead, in --dtype, and only counts misses.
    """
    output.mkdir(parents=True, exist_ok=True)
    if framework:
        page = output / f"accuracy-{framework}-{dtype}.md"
        page.write_text(frameworks.markdown(framework, dtype, families or members.NAMES, rounds))
        click.echo(f"wrote {page}")
        return
    errors, misses = {}, 0
    asked = peers.installed() if with_peers else {}
    work = list(product(families or members.NAMES, operations or sweep.OPERATIONS))
    for name, operation in tqdm(work, disable=None, leave=False):
        pairs = sweep.cases(name, operation, rounds)
        results = sweep.outcomes(ef, pairs)
        errors[name, operation, OURS] = [error for error, _ in results]
        for library, peer in asked.items():
            errors[name, operation, library] = list(_peer_errors(peer, pairs))
        for error, text in results:
            if error > sweep.TOLERANCE:
                misses += 1
                tqdm.write(f"{name} {operation} off by {error:.0e}: {text}")
    (output / "accuracy.md").write_text(report.markdown(errors, rounds), encoding="utf-8")
    click.echo(f"wrote {output / 'accuracy.md'}")
    if misses:
        raise click.ClickException(f"{misses} cases are off by more than {sweep.TOLERANCE:g}")


if __name__ == "__main__":
    main()
