"""Bringing the manifests of earlier model formats up to date."""

from typing import Any

# Format 1 had none of these options, and behaved as they do at these values.
_PLAIN_SIFT = {"smoothing": None, "mirror": False}
_IMPLIED_BY_1: dict[str, dict[str, Any]] = {
    "pyramid": _PLAIN_SIFT | {"cells": "grid"},
    "fisher": _PLAIN_SIFT | {"bands": 1},
}


def migrate(manifest: dict[str, Any]) -> None:
    if manifest["format_version"] == 1:
        for member in manifest["members"]:
            member["encoder"]["options"] |= _IMPLIED_BY_1.get(member["encoder"]["kind"], {})
