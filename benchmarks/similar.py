"""How well each method finds images of the same class in corel1k, with the ordinary cache."""

import harness

from fednet import ImageIndex

if __name__ == "__main__":
    with harness.scratch() as folder:
        for method in ("color", "bow", "tfidf", "deep"):
            index = ImageIndex(folder / method, method)
            index.add(harness.DATA / "corel1k")
            figures = index.score(top=50)
            print(
                method, {name: round(f, 4) for name, f in figures.items() if isinstance(f, float)}
            )
    harness.target("deep, precision@50", figures["precision_at_k"], at_least=0.98)
    harness.finish()
