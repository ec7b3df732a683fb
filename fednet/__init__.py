"""Scene recognition with fused ensembles of pretrained networks."""

import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fednet.base.errors import FEDNetError as FEDNetError
    from fednet.classifiers.base import Classifier as Classifier
    from fednet.classifiers.registry import register_classifier as register_classifier
    from fednet.encoders.deep.custom import register_backbone as register_backbone
    from fednet.ensemble.estimator import FEDNet as FEDNet
    from fednet.ensemble.fusion import Fusion as Fusion
    from fednet.ensemble.fusion import register_fusion as register_fusion
    from fednet.retrieval.index import ImageIndex as ImageIndex

__version__ = "0.2.1"

# Both libraries read these on import. OpenVINO is silenced in runtime_openvino.py.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
if _hub := sys.modules.get("huggingface_hub.constants"):
    vars(_hub)["HF_HUB_DISABLE_TELEMETRY"] = True
# NumPy's threads would otherwise spin after each product, on the cores that torch then needs.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "12")

_PUBLIC = {
    "FEDNet": "fednet.ensemble.estimator",
    "FEDNetError": "fednet.base.errors",
    "ImageIndex": "fednet.retrieval.index",
    "Classifier": "fednet.classifiers.base",
    "Fusion": "fednet.ensemble.fusion",
    "register_backbone": "fednet.encoders.deep.custom",
    "register_classifier": "fednet.classifiers.registry",
    "register_fusion": "fednet.ensemble.fusion",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    """Import public names on first use, so that `fednet --help` loads no numerical library."""
    if name not in _PUBLIC:
        raise AttributeError(f"module 'fednet' has no attribute {name!r}")
    return getattr(import_module(_PUBLIC[name]), name)
