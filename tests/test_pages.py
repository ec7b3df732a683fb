"""The three kinds of page, in headless Chromium."""

from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from samples import blobs, make_folder, read_json, read_rows, save, stripes

from fednet.data.samples import identify
from fednet.reports import thumbnails

HOSTILE = ["<script>alert(1)", '"><img src=x onerror=alert(2)>', "=1+1 $x_{$ 厨房"]
QUICK = ["ensemble=[tiny,color]", "classifier=knn"]
WIDTHS = pytest.mark.parametrize("width", [1280, 390])


def loaded(pictures):
    return pictures.count() and pictures.evaluate_all("all => all.every(i => i.naturalWidth > 0)")


@WIDTHS
def test_the_evaluation_report_shows_what_the_files_say(cli, visit, width):
    make_folder(Path("photos/train"), HOSTILE)
    make_folder(Path("photos/test"), HOSTILE, counts=3, first=50)
    for seed in (90, 91):
        save(stripes(0, seed), Path("photos/test") / HOSTILE[1] / f"<b>{seed}.png")
    cli("train", "dataset=folder", "dataset.root=photos", *QUICK, "output=model")
    cli("evaluate", "model=model", "output=out")
    page, metrics = visit("out/report.html", width), read_json("out/metrics.json")

    text = page.inner_text("main")
    low, high = metrics["intervals"]["accuracy"]
    for expected in [f"{100 * 9 / 11:.2f}%", f"{100 * low:.2f}–{100 * high:.2f}", *HOSTILE]:
        assert expected in text
    assert all(name in text for name in [*metrics["members"], "scikit-learn", "early_exit_budget"])
    rows = read_rows("out/predictions.csv")
    counts = Counter((row["true_label"].lstrip("'"), row["label"].lstrip("'")) for row in rows)
    titles = page.locator("#cells button").evaluate_all("all => all.map(cell => cell.title)")
    assert sorted(titles) == sorted(f"{true} → {given}: {n}" for (true, given), n in counts.items())

    assert page.locator("#zoom").is_hidden()  # three classes fit as they are
    for count in (3, 2):
        page.locator("#cells button", has_text=str(count)).first.click()
        assert page.locator("#chosen img").count() == count
    assert "<b>90.png" in page.inner_text("#chosen")
    assert loaded(page.locator("#chosen img"))
    worst = page.locator(".class").first
    galleries = worst.locator(".gallery").evaluate_all("all => all.map(g => g.children.length)")
    assert galleries == [4, 3, 0, 2]
    assert page.locator(".card").count() == 2
    assert page.locator(".card").first.locator("tr").count() == 1 + len(metrics["members"])
    plots = {file.name: file.read_bytes()[:4] for file in Path("out/plots").iterdir()}
    assert plots == dict.fromkeys(["confusion.pdf", "per_class.pdf", "reliability.pdf"], b"%PDF")


def test_a_report_on_new_images_still_shows_training_samples(cli, visit, photos):
    cli("train", "dataset=folder", f"dataset.root={photos}", *QUICK, "output=model")
    new = ["model=model", "dataset=folder", f"dataset.root={make_folder(Path('new'), first=40)}"]
    cli("evaluate", *new, "output=out")
    assert loaded(visit("out/report.html").locator(".class .gallery").first.locator("img"))
    cli("evaluate", *new, "output=bare", "report=false")
    assert {file.name for file in Path("bare").iterdir()} == {"metrics.json", "predictions.csv"}


def test_397_classes_stay_readable(cli, visit):
    rng = np.random.default_rng(0)
    for number in range(397 * 3):
        noise = Image.fromarray(rng.integers(0, 256, (8, 8), np.uint8))
        save(noise, Path(f"photos/class {number % 397}/{number}.png"))
    cli(
        "train",
        "dataset=folder",
        "dataset.root=photos",
        "ensemble=tiny",
        "classifier=knn",
        "output=m",
    )
    cli("evaluate", "model=m", "output=out")
    page = visit("out/report.html", 390)
    assert page.locator("#cells").bounding_box()["width"] < 390
    page.click("#zoom")
    cell = page.locator("#cells button").last
    cell.click()
    assert cell.bounding_box()["width"] >= 20
    true_class = cell.get_attribute("title").partition(" →")[0]
    label = page.locator(f"#down span[title='{true_class}']").bounding_box()
    assert abs(label["y"] - cell.bounding_box()["y"]) < 2
    assert 0 < label["x"] < 100
    assert page.inner_text("#chosen h3").startswith(true_class)
    page.fill("#search", "class 396")
    assert page.locator(".class:visible").count() == 1


def test_thumbnails_keep_to_their_budget(monkeypatch):
    monkeypatch.setattr(thumbnails, "BUDGET", 30_000)
    samples = identify(np.random.default_rng(0).integers(0, 256, (100, 64, 64, 3), np.uint8))
    found = thumbnails.thumbnails(samples, largest=160)
    assert 25_000 < sum(len(picture.url) for picture in found.values()) <= 30_000


@WIDTHS
@pytest.mark.parametrize("method", ["color", "tree"])
def test_the_search_report_shows_each_query(cli, visit, method, width):
    for seed, name in enumerate(HOSTILE):
        save(blobs(seed), Path("covers") / f"{name}.png")
    save(blobs(0).rotate(30, expand=True), Path("queries/a.png"))
    save(blobs(9), Path("queries/b.png"))
    Path("queries/c.png").write_bytes(b"")
    cli("index", "covers", "--index", "index", "--method", method)
    cli("search", "index", "queries", "--report", "found.html", code=1)
    found, other, broken = visit("found.html", width).locator("section").all()
    assert HOSTILE[0] in found.inner_text()
    assert "empty file" in broken.inner_text()
    if method == "tree":
        assert found.locator("polygon").bounding_box()["width"] > 100
        assert found.locator("path").count() == 2
        assert "No match" in other.inner_text()
    else:
        styles = found.locator(".picture").evaluate_all(
            "a => a.map(p => getComputedStyle(p).backgroundImage)"
        )
        assert len(set(styles)) == 4


@WIDTHS
def test_the_audit_page_shows_each_copy_beside_its_original(cli, visit, width):
    make_folder(Path("photos"), HOSTILE, counts=6)
    save(stripes(0, 0), Path("photos") / HOSTILE[1] / "copy.png")
    cli("audit", "photos", "--output", "out", "--ensemble", "color")
    card = visit("out/audit.html", width).locator("#duplicate ~ .cards .card").first
    assert card.locator("[role=img]").count() == 2
    assert HOSTILE[0] in card.inner_text()
    assert HOSTILE[1] in card.inner_text()
