"""`expfam verify --json` finds the errors of arXiv:0911.4863v1 with no erratum to point at them."""

import json

import yaml

from support.card_text import ROOT
from support.command import invoke


def test_the_wrong_cells_are_found_by_computing(tmp_path):
    declared = set()
    for path in (ROOT / "catalog").glob("*.yaml"):
        keys = yaml.load(path.read_text(encoding="utf-8"), yaml.BaseLoader)
        cells = keys.get("published", {})
        rows = [row for row, cell in cells.items() if isinstance(cell, dict) and "erratum" in cell]
        if rows:
            declared |= {(keys["name"], row) for row in rows}
            for row in rows:
                del cells[row]["erratum"]
            (tmp_path / path.name).write_text(yaml.safe_dump(keys, sort_keys=False), "utf-8")
    result = invoke("verify", "--json", *tmp_path.iterdir())
    published = [entry for entry in json.loads(result.stdout) if entry.get("published")]
    refuted = [entry for entry in published if entry["verdict"] == "refuted"]
    assert result.exit_code == 1
    assert {(entry["family"], entry["row"]) for entry in refuted} == declared
    assert (len(refuted), len({entry["family"] for entry in refuted})) == (16, 9)
    assert all(entry["counterexample"] and "erratum" not in entry for entry in refuted)
