"""Words as vectors in a SigLIP backbone's image space, through the cache."""

from collections.abc import Sequence

import numpy as np

from fednet.base.arrays import unit
from fednet.base.hashing import fingerprint
from fednet.base.store import Store
from fednet.encoders.base import FEATURE_VERSION, Encoder
from fednet.encoders.deep.backbone import Backbone


def text_reader(encoders: Sequence[Encoder]) -> tuple[int, Backbone] | None:
    """The last SigLIP and its place. Fine-tuning moves an image tower away from its text tower."""
    for at, encoder in reversed(list(enumerate(encoders))):
        if (
            isinstance(encoder, Backbone)
            and encoder.card.family == "siglip"
            and encoder.card.tuned_sha256 is None
        ):
            return at, encoder
    return None


def encode_texts(backbone: Backbone, texts: Sequence[str]) -> np.ndarray:
    """One unit-length row a text."""
    texts = [text.encode("utf-8", "replace").decode() for text in texts]
    with Store(f"features/{fingerprint(FEATURE_VERSION, 'text', backbone.card.sha256)}") as store:
        known = dict(store.read(texts))
        if missing := [text for text in dict.fromkeys(texts) if text not in known]:
            from fednet.encoders.deep.siglip_network import embed_texts

            weights, folder = backbone.pretrained_weights(), backbone.weights_dir
            rows = embed_texts(missing, backbone.name, backbone.card, weights, folder)
            learnt = {text: row.astype("<f4").tobytes() for text, row in zip(missing, rows)}
            store.write(learnt)
            known |= learnt
    return unit(np.stack([np.frombuffer(known[text], "<f4") for text in texts]))
