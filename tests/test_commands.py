import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import REPOSITORY
from samples import CLASSES, make_folder, read_json, read_rows, save, stripes

from fednet import FEDNet
from fednet.encoders.deep.backbone import Backbone
from fednet.ensemble.fit_members import Fitter
from fednet.training import dense

QUICK = "ensemble=[tiny,color]"


def folder(root):
    return "dataset=folder", f"dataset.root={root}"


def test_scripts_train_evaluate_and_predict_the_demo(python):
    trained = python(REPOSITORY / "train.py", "ensemble=resnet18.a1_in1k@64", "device=cpu")
    assert "Warning" not in trained.stderr and "Lightning" not in trained.stderr
    evaluated = python(REPOSITORY / "evaluate.py", "output=results", "device=cpu")
    (model,) = Path("outputs").glob("demo/*")
    assert str(model) in evaluated.stderr
    metrics, rows = read_json("results/metrics.json"), read_rows("results/predictions.csv")
    assert metrics["n_test"] == len(rows) == 60 and metrics["accuracy"] > 0.8
    assert metrics["accuracy"] == np.mean([row["label"] == row["true_label"] for row in rows])
    assert list(rows[0]) == ["path", "label", "confidence", "true_label"]
    assert list(metrics["members"]) == ["resnet18.a1_in1k@64"]

    new = save(stripes(0, 0), Path("new.png"))
    predicted = python("-X", "importtime", "-m", "fednet", "predict", model, new, "--device", "cpu")
    assert predicted.stdout.startswith("path,label,confidence,error\nnew.png,")
    assert not {"torch", "sklearn"} & set(predicted.stderr.split())


def test_the_command_line_and_python_build_the_same_model(
    cli, photos, standin, tmp_path, monkeypatch
):
    cli(
        "train",
        *folder(photos),
        f"ensemble=[{standin},tiny]",
        "dataset.test_fraction=0",
        "output=m",
    )
    assert read_json("m/model.json")["record"]["held_out"]["accuracy"] == 1
    monkeypatch.setenv("FEDNET_CACHE", str(tmp_path / "second cache"))
    paths, new = sorted(photos.glob("*/*")), [stripes(k, 77, noise=90) for k in range(4)]
    model = FEDNet([standin, "tiny"]).fit(paths, [path.parent.name for path in paths])
    np.testing.assert_allclose(
        FEDNet.load("m").predict_proba(new), model.predict_proba(new), atol=1e-5
    )
    assert "trained on every image" in cli("evaluate", "model=m", code=2).err


@pytest.mark.parametrize(
    "name", ["a b=c, [d] (é) 厨房", "~tilde", "12", "${x}", 'it\'s "q"', "back\\"]
)
def test_any_path_works(cli, name):
    make_folder(Path(name), counts=5)
    cli("train", *folder(name), QUICK, f"output={name} model")
    cli("evaluate", *folder(name), f"model={name} model")
    assert read_json(f"{name} model/evaluation/metrics.json")["n_test"] == 3


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("train datset=demo", "Valid: dataset"),
        ("train dataset=scene16", "scene15"),
        ("train dataset.rot=x", "Valid: root"),
        ("train dataset=folder", "needs dataset.root"),
        ("train dataset=folder dataset.root=absent", "does not exist"),
        ("train ensemble=moden", "Did you mean modern"),
        ("train ensemble=[]", "list of encoders"),
        ("train ensemble=tiny ensemble.sise=8", "Valid: size"),
        ("train classifier=svn", "svm"),
        ("train classifier.loss=square", "'hinge' or 'squared_hinge'"),
        ("train classifier=svm,mlp", "Add -m"),
        ("train fusion=sum", "average"),
        ("train seed=x", "integer"),
        ("train head=maybe", "boolean"),
        ("train device=gpu", "Valid: auto"),
        ("train --seed 1", "--multirun"),
        ("train photos", "option=value"),
        ("train ensemble=[tiny", "'[tiny'"),
        ("evaluate dataset=scene15", "fednet train dataset=scene15"),
        ("predict absent x.jpg", "not a FEDNet model"),
        ("predict m x.jpg --top 0", "from 1 up"),
        ("tran", "train"),
    ],
)
def test_a_mistake_gets_one_line(cli, arguments, said):
    (line,) = cli(*arguments.split(), code=2).err.splitlines()
    assert said in line


def test_evaluate_finds_the_newest_model_for_the_data_and_skips_sweeps(cli, photos, tmp_path):
    other = make_folder(tmp_path / "other", first=20)
    for root, output in ((photos, "old"), (photos, "new"), (other, "unrelated")):
        cli("train", *folder(root), QUICK, f"output={output}", "seed=3")
    cli("train", "-m", *folder(photos), QUICK, "seed=1,2")
    moved = shutil.move(photos, tmp_path / "moved")
    assert str(Path("new").resolve()) in cli("evaluate", *folder(moved)).err
    metrics = read_json("new/evaluation/metrics.json")
    assert (metrics["n_test"], metrics["n_also_in_training"]) == (6, 0)


def test_evaluate_announces_what_changed(cli, photos, tmp_path):
    cli("train", *folder(photos), QUICK, "output=m")
    lost = Path(read_json("m/model.json")["record"]["data"]["test"][0][2])
    lost.unlink()
    make_folder(photos, counts=3, first=30)
    assert str(lost) in cli("evaluate", "model=m").err
    metrics = read_json("m/evaluation/metrics.json")
    assert (metrics["n_test"], metrics["n_unscored"], metrics["n_also_in_training"]) == (5, 1, 0)

    new = make_folder(tmp_path / "new", CLASSES[:2], counts=4, first=40)
    cli("evaluate", "model=m", *folder(new), "output=results")
    assert read_json("results/metrics.json")["n_test"] == 8
    make_folder(new, ["stranger"])
    assert "'stranger'" in cli("evaluate", "model=m", *folder(new), code=2).err


def test_given_split_with_leaks_gaps_and_bad_files(cli, tmp_path):
    make_folder(tmp_path / "train")
    make_folder(tmp_path / "test", counts=2, first=9)  # picture 9 is on both sides
    shutil.rmtree(tmp_path / "test" / CLASSES[0])
    for bad in ("train/down/empty.jpg", "train/slant/empty.jpg", "test/down/broken.jpg"):
        (tmp_path / bad).touch()
    assert (
        cli("train", *folder(tmp_path), QUICK, "output=m").err.count("empty.jpg: empty file") == 2
    )
    assert len(read_json("m/model.json")["record"]["left_out"]) == 2
    said = cli("evaluate", "model=m")
    assert "broken.jpg" in said.err and "1 more not scored" in said.out
    metrics = read_json("m/evaluation/metrics.json")
    assert (metrics["accuracy"], metrics["n_test"], metrics["n_also_in_training"]) == (1, 4, 2)
    make_folder(tmp_path / "test", ["stranger"])
    assert "'stranger'" in cli("train", *folder(tmp_path), QUICK, code=2).err


def test_training_names_every_unreadable_file_of_a_drawn_split(cli, photos):
    for number in range(12):
        (photos / "down" / f"bad{number}.jpg").write_text(str(number))
    assert cli("train", *folder(photos), QUICK, "output=m").err.count("not an image") == 12


def test_csv_dataset(cli, photos):
    rows = [
        f"{p.parent.name}\\{p.name};00{CLASSES.index(p.parent.name)}" for p in photos.glob("*/*")
    ]
    (photos / "labels.csv").write_text("\r\n".join(["Path;Label", *rows]), "utf-8-sig")
    cli("train", "dataset=csv", f"dataset.root={photos / 'labels.csv'}", QUICK, "output=m")
    assert cli("predict", "m", photos / "slant" / "0.png").rows[0]["label"] == "002"


def test_predict(cli, tmp_path):
    names = ["=1+1", "[bold]<script>", "c"]
    cli("train", *folder(make_folder(tmp_path, names, 30)), QUICK, "output=m")
    save(stripes(0, 99), Path("new/@a.png"))
    save(stripes(1, 99), Path("new/b.png"))
    save(stripes(3, 99, noise=2000), Path("new/noise.png"))
    Path("new/z.jpg").write_text("text")
    cli("predict", "m", "new", "absent.jpg", "--output", "out.csv", code=1)
    rows = read_rows("out.csv")
    assert list(rows[0]) == ["path", "label", "confidence", "error"]
    assert [row["label"] for row in rows[:2]] == ["'=1+1", names[1]]
    assert [bool(row["error"]) for row in rows] == [False, False, False, True, True]

    sure, unsure = cli(
        "predict", "m", "new/b.png", "new/noise.png", "--top", 9, "--precision", 0.9
    ).rows
    assert (sure["unsure"], unsure["unsure"]) == ("false", "true")
    assert sum(float(sure[f"confidence{n}"]) for n in ("", "_2", "_3")) == pytest.approx(
        1, abs=1e-4
    )
    assert "Name another" in cli("predict", "m", "new", "--output", "new/b.png", code=2).err


def test_a_sweep_fits_nothing_twice_and_ends_in_a_table(
    cli, photos, standin, empty_cache, monkeypatch
):
    cli("train", *folder(photos), f"ensemble={standin}", "output=first")
    cli("evaluate", "model=first")
    for owner, name in ((Backbone, "network"), (Backbone, "encode"), (dense, "train_layers")):
        monkeypatch.setattr(owner, name, None)
    fits, cross_fit = [], Fitter._cross_fit
    monkeypatch.setattr(Fitter, "_cross_fit", lambda *given: fits.append(1) or cross_fit(*given))
    grid = "classifier=svm,knn,dt", "fusion=add,average"
    said = cli("train", "-m", *folder(photos), f"ensemble={standin}", *grid, "output=sweep")
    assert len(fits) == 2 and "classifier=dt fusion=average" in said.out
    assert (
        len(read_rows("sweep/summary.csv")) == len(list(Path("sweep").glob("*/metrics.json"))) == 6
    )


def test_a_sweep_runs_through_a_launcher(python, photos):
    pytest.importorskip("hydra_plugins.hydra_joblib_launcher")
    launcher = "hydra/launcher=joblib", "hydra.launcher.n_jobs=2"
    grid = "ensemble=tiny,[tiny,color]", "classifier=knn"
    python(REPOSITORY / "train.py", "-m", *folder(photos), *grid, *launcher, "output=sweep")
    assert [row["Accuracy"] for row in read_rows("sweep/summary.csv")] == ["100.00"] * 2


def test_the_paper_experiment_writes_its_tables(cli, photos):
    small = "experiment.splits=2", "experiment.classifiers=[svm,knn]"
    cli("train", "experiment=paper", *folder(photos), QUICK, *small, "output=out")
    rows = read_rows("out/table.csv")
    assert [row[""] for row in rows] == [
        "tiny",
        "color",
        "Fusion: add",
        "Fusion: average",
        "Fusion: early",
    ]
    assert rows[2]["knn"] == "100.00 ± 0.00" and len(read_json("out/runs.json")) == 12
    assert r"100.00 $\pm$ 0.00" in Path("out/table.tex").read_text()
    assert "| Fusion: early | 100.00 ± 0.00 |" in Path("out/table.md").read_text("utf-8")


@pytest.mark.parametrize(
    "command",
    ["", *["train", "evaluate", "predict", "index", "search", "score", "audit", "export"]],
)
def test_help_has_examples_and_imports_nothing_heavy(python, command):
    done = python("-X", "importtime", "-m", "fednet", *command.split(), "--help")
    assert "examples:" in done.stdout and not {"numpy", "hydra"} & set(done.stderr.split())
