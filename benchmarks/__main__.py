"""Run the speed suites, and write their table and chart."""

from pathlib import Path

import click

import expfam as ef
from benchmarks import report, suites
from benchmarks.harness import Settings, measure


@click.command()
@click.option("--suite", "names", multiple=True, type=click.Choice(suites.NAMES))
@click.option(
    "--family",
    "families",
    multiple=True,
    type=click.Choice(list(ef.FAMILIES), case_sensitive=False),
    metavar="NAME",
)
@click.option("--quick", is_flag=True, help="Small inputs and few repeats: a check, not a result.")
@click.option("-o", "--output", type=click.Path(file_okay=False, path_type=Path), default="build")
def main(names: tuple[str, ...], families: tuple[str, ...], quick: bool, output: Path) -> None:
    """Measure expfam beside its peers, into speed.md and speed.png under build/.

    --suite and --family may be repeated; by default everything runs.
    """
    settings = Settings(quick, frozenset(families))
    results = []
    for suite in map(suites.load, names or suites.NAMES):
        for case in suite.cases(settings):
            result = measure(suite, case, settings)
            results.append(result)
            cost, ratio = report.quantity(result.ours, suite.unit), report.times(result.ratio)
            click.echo(f"{suite.name:9} {case.family:31} {case.label:33} {cost:>8} {ratio:>8}")
    if not results:
        raise click.ClickException("no peer has that family in those suites")
    output.mkdir(parents=True, exist_ok=True)
    (output / "speed.md").write_text(report.markdown(results, settings), encoding="utf-8")
    report.chart(results, output / "speed.png")
    click.echo(f"wrote {output / 'speed.md'} and {output / 'speed.png'}")
    differing = [
        f"{result.suite.name}, {result.family}, {result.label}: {', '.join(result.unexplained)}"
        for result in results
        if result.unexplained
    ]
    if differing:
        raise click.ClickException("\n  ".join(["these answers differ from ours:", *differing]))


if __name__ == "__main__":
    main()
