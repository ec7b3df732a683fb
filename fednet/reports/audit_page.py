"""An audit's findings as a page and as a CSV file."""

from collections.abc import Sequence
from pathlib import Path

from fednet.audit.findings import KINDS, Audited, Finding
from fednet.reports.pages import write_page
from fednet.reports.tables import write_csv
from fednet.reports.thumbnails import thumbnails

MOST_OF_A_KIND = 300
_UNILLUSTRATED = ("unreadable", "thin_class")


def write_audit_csv(path: Path, findings: Sequence[Finding]) -> None:
    def cells(image: Audited | None) -> tuple[str, str, str]:
        return (image.sample.name, image.label, image.split) if image else ("", "", "")

    def row(finding: Finding) -> list[str]:
        own = cells(finding.image) if finding.image else ("", finding.label, "")
        suggested = finding.label if finding.image else ""
        score = "" if finding.score is None else f"{finding.score:.4f}"
        return [finding.kind, *own, *cells(finding.other), suggested, score, finding.detail]

    header = ["kind", "path", "label", "split", "other_path", "other_label", "other_split"]
    write_csv(path, [*header, "suggested_label", "score", "detail"], map(row, findings))


def write_audit_page(
    path: Path, root: Path, n_images: int, findings: Sequence[Finding], notes: Sequence[str]
) -> None:
    sections, samples = [], []
    for kind, (heading, meaning) in KINDS.items():
        found = [finding for finding in findings if finding.kind == kind]
        shown, illustrated = found[:MOST_OF_A_KIND], kind not in _UNILLUSTRATED
        if illustrated:
            samples += [image.sample for f in shown for image in (f.image, f.other) if image]
        sections.append(
            {"kind": kind, "heading": heading, "meaning": meaning, "count": len(found)}
            | {"findings": shown, "illustrated": illustrated}
        )
    write_page(
        path,
        "audit.html",
        title=f"Audit of {root.name}: {n_images:,} images",
        root=root,
        sections=sections,
        notes=notes,
        pictures=thumbnails(samples, largest=224),
    )
