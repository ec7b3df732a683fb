"""Auditing a folder or list of images. It reads the user's files and never changes them."""

from collections import Counter
from pathlib import Path

from fednet.audit.duplicates import SIDE, find_copies
from fednet.audit.findings import KINDS, Audited, Finding
from fednet.audit.labels import find_thin_classes, find_wrong_labels
from fednet.base.devices import resolve_device
from fednet.base.progress import log
from fednet.data.layout import Listing, read_layout
from fednet.data.lists import read_csv
from fednet.data.samples import identify
from fednet.data.scan import expand_paths
from fednet.encoders.classic.pixels import TinyImage
from fednet.encoders.extract import extract
from fednet.ensemble.recipe import make_recipe
from fednet.reports.audit_page import write_audit_csv, write_audit_page
from fednet.reports.tables import print_table
from fednet.workflows.runs import new_folder


def audit(root: Path, *, output: Path | None, ensemble: list[str], device: str) -> None:
    recipe = make_recipe(ensemble=ensemble, classifier="svm", fusion="auto", head=False)
    device, everything = resolve_device(device), _images(root)
    (tiny,), rows, failures = extract([TinyImage(size=SIDE)], [i.sample for i in everything], "cpu")
    findings = [Finding("unreadable", cause, everything[row]) for row, cause in failures.items()]
    readable = [everything[row] for row in rows]
    findings += find_copies(readable, tiny)

    labelled, notes = [image for image in readable if image.label], []
    if len({image.label for image in labelled}) < 2:
        notes.append("Labels were not checked: that needs readable images of two classes.")
    else:
        findings += [*find_thin_classes(labelled), *find_wrong_labels(labelled, recipe, device)]
        if unlabelled := len(readable) - len(labelled):
            notes.append(f"{unlabelled:,} images that training would not use had no label checked.")
    findings.sort(key=lambda finding: list(KINDS).index(finding.kind))

    output = output or new_folder(Path("outputs") / "audit")
    write_audit_csv(output / "audit.csv", findings)
    write_audit_page(output / "audit.html", root, len(everything), findings, notes)
    counts = Counter(finding.kind for finding in findings)
    table = [(heading, counts[kind]) for kind, (heading, _) in KINDS.items()]
    print_table(f"Audit of {len(everything):,} images", ["", "Found"], table)
    for note in notes:
        log.warning(note)
    log.info(f"Wrote audit.html and audit.csv to {output}")


def _images(root: Path) -> list[Audited]:
    """Training images first. Files that the layout gives no label are checked too."""
    if root.is_file():
        listing, files = read_csv(root, root.parent), []
    else:
        files = list(map(Path, expand_paths([root]))) if root.exists() else []
        is_flat = files and all(file.parent == root for file in files)
        listing = Listing([]) if is_flat else read_layout(root)
    entries = [(path, label, "train" if listing.test else "") for path, label in listing.train]
    entries += [(path, label, "test") for path, label in listing.test]
    listed = {path for path, _, _ in entries}
    entries += [(path, "", "") for path in files if path not in listed]
    samples = identify([path for path, _, _ in entries])
    return [Audited(sample, *entry[1:]) for sample, entry in zip(samples, entries)]
