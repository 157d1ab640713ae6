"""Where the catalog is, and which file holds the card of a given class."""

import re
from pathlib import Path


def catalog_folder() -> Path:
    """Inside the package when it is installed, and otherwise at the root of the checkout."""
    package = Path(__file__).parent
    installed = package / "catalog"
    return installed if installed.is_dir() else package.parents[1] / "catalog"


def file_name(class_name: str) -> str:
    """`MyFamily` as `my_family.yaml`."""
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", class_name).lower() + ".yaml"


def card_of(class_name: str, wanted_by: Path) -> Path:
    """The file that another card means by a class name: one beside it, or else the catalog's."""
    beside = wanted_by.with_name(file_name(class_name))
    return beside if beside.is_file() else catalog_folder() / beside.name
