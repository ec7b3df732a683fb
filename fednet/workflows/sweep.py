"""The table that closes a sweep. Jobs may run anywhere; they report through the sweep's folder."""

import json
from pathlib import Path
from typing import Any

from fednet.base.atomic import write_json
from fednet.base.progress import log
from fednet.reports.tables import percent, print_table, write_csv


def report_job(
    folder: Path, sweep: str, number: int, overrides: list[str], figures: dict[str, Any]
) -> None:
    best = max(member["mean_class_accuracy"] for member in figures["members"].values())
    scores = [figures["accuracy"], figures["mean_class_accuracy"], best]
    note = "not the benchmark" if figures.get("departures") else ""
    note = note if "n_test" in figures else "held-out"
    job = {"sweep": sweep, "number": number, "overrides": overrides, "scores": scores, "note": note}
    write_json(folder / "job.json", job)


def close_sweep(folder: Path, sweep: str) -> None:
    found = [json.loads(file.read_bytes()) for file in folder.rglob("job.json")]
    jobs = sorted((job for job in found if job["sweep"] == sweep), key=lambda job: job["number"])
    if not jobs:
        return
    common = set.intersection(*(set(job["overrides"]) for job in jobs))
    rows = [
        [
            " ".join(
                [f"#{job['number']}", *(o.lstrip("+") for o in job["overrides"] if o not in common)]
            ),
            *map(percent, job["scores"]),
            job["note"],
        ]
        for job in jobs
    ]
    header = ["Job", "Accuracy", "Mean per class", "Best member", "Note"]
    write_csv(folder / "summary.csv", header, rows)
    print_table(f"Sweep of {len(jobs)} jobs", header, rows)
    log.info(f"Wrote the models, their results and summary.csv to {folder}")
