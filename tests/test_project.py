"""The project as a whole: installing it, the direction of its imports, and its docs."""

import ast
import os
from pathlib import Path

import numpy as np
import pytest
from conftest import REPOSITORY, examples_in
from samples import labelled, read_json

from fednet import FEDNet

LAYERS = [
    "base",
    "data",
    "local",
    "encoders",
    "training",
    "classifiers",
    "ensemble",
    "retrieval",
    "audit",
    "reports",
    "workflows",
    "cli",
]


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_trains_from_any_folder(python, tmp_path, source):
    pip, options = ["-m", "pip", "--quiet"], ["--no-deps", "--no-build-isolation"]
    if source == "wheel":
        python(*pip, "wheel", *options, REPOSITORY)
        (package,) = Path().glob("*.whl")
    elif (REPOSITORY / ".git").exists():
        package = f"git+{REPOSITORY.as_uri()}"
    else:
        pytest.skip("needs a git checkout")
    python(*pip, "install", *options, "--target", tmp_path, package)
    installed = {"env": os.environ | {"PYTHONPATH": str(tmp_path)}}
    where = python("-c", "from fednet.base.options import CONF; print(CONF)", **installed)
    assert Path(where.stdout.strip()) == tmp_path / "fednet" / "conf"
    python(
        tmp_path / "bin" / "fednet",
        "train",
        "ensemble=tiny",
        "classifier=knn",
        "output=m",
        **installed,
    )
    assert read_json("m/model.json")["record"]["held_out"]["accuracy"] > 0.9
    python(tmp_path / "bin" / "fednet", "evaluate", "model=m", **installed)
    assert "Confusion" in Path("m/evaluation/report.html").read_text("utf-8")


def test_imports_point_one_way():
    assert {p.parent.name for p in REPOSITORY.glob("fednet/*/__init__.py")} == set(LAYERS)
    for level, layer in enumerate(LAYERS):
        for file in (REPOSITORY / "fednet" / layer).rglob("*.py"):
            nodes = list(ast.walk(ast.parse(file.read_bytes())))
            modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
            modules += [
                a.name for node in nodes if isinstance(node, ast.Import) for a in node.names
            ]
            used = {module.split(".")[1] for module in modules if module.startswith("fednet.")}
            assert used <= set(LAYERS[: level + 1]), file


@pytest.mark.parametrize("page", ["python.md", "extending.md", "search.md"])
def test_the_docs_examples_run(page, photos, python):
    Path("photos").symlink_to(photos)
    # The presets' weights are large; the examples are the same with a small network.
    script = "\n".join(examples_in(page)).replace('"fast"', '"resnet18.a1_in1k@64"')
    assert "accuracy: 1.00" in python("-c", script).stdout


@pytest.mark.parametrize("version", [1, 2])
def test_a_model_in_each_format_gives_its_recorded_answers(version):
    folder = Path(__file__).with_name(f"format_{version}")
    probabilities = FEDNet.load(folder).predict_proba(labelled(2, first=70, noise=300)[0])
    np.testing.assert_allclose(probabilities, read_json(folder / "expected.json"), atol=1e-3)
