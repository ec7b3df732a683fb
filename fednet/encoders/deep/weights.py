"""Finding weight files: in the user's folders, then in the Hugging Face cache, then online."""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from fednet.base.errors import FEDNetError
from fednet.base.folders import data_folder, user_path
from fednet.base.options import CONF


class MissingWeightsError(FEDNetError):
    pass


class Weights(NamedTuple):
    path: Path
    origin: dict[str, str]


def download_folder(given: str | None) -> Path:
    named = given or os.environ.get("FEDNET_WEIGHTS")
    return user_path(named) if named else data_folder() / "weights"


def find_local(relative: str, given: str | None) -> Path | None:
    folders = [download_folder(given), download_folder(None), user_path("weights")]
    folders += [CONF.parent / "weights", data_folder() / "weights"]
    return next((folder / relative for folder in folders if (folder / relative).is_file()), None)


def hub_file(
    repository: str, filename: str, folder: str | None, revision: str | None = None
) -> Weights:
    """A file of a Hugging Face model. The network is used only if there is no copy here."""
    from huggingface_hub import hf_hub_download, hf_hub_url, try_to_load_from_cache

    origin = {"repository": repository, "filename": filename}
    relative = f"{repository.rpartition('/')[2]}/{filename}"
    if local := find_local(relative, folder):
        return Weights(local, origin)
    try:
        found = try_to_load_from_cache(repository, filename, revision=revision)
        if not isinstance(found, str):
            found = hf_hub_download(repository, filename, revision=revision)
    except Exception as error:  # the hub client's network errors share no base class
        if revision:  # mirrors may keep only the newest; the caller checks the hash
            return hub_file(repository, filename, folder)
        raise MissingWeightsError(
            f"Could not download {hf_hub_url(repository, filename)} ({type(error).__name__}). "
            f"Fetch it by hand and save it as {download_folder(folder) / relative}"
        ) from error
    return Weights(Path(found), origin | {"revision": Path(found).parent.name})


def hub_json(name: str, filename: str, folder: str | None, revision: str | None) -> dict[str, Any]:
    return json.loads(hub_file(name, filename, folder, revision).path.read_bytes())
