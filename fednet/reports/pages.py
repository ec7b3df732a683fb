"""Self-contained HTML pages. Templates escape all text, and the pages may load nothing."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

import fednet
from fednet.base.atomic import write_text
from fednet.reports.tables import percent


def write_page(path: Path, template: str, **values: Any) -> None:
    environment = Environment(
        loader=PackageLoader("fednet.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "percent": percent,
        "thousands": "{:,}".format,
        "short": lambda name: "/".join(Path(name).parts[-2:]),
    }
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    write_text(path, environment.get_template(template).render(values, version=fednet.__version__))
