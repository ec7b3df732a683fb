"""SigLIP's two towers, built by transformers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from torch import Tensor, nn

from fednet.base.progress import progress
from fednet.encoders.deep.card import Card
from fednet.encoders.deep.network import Trunk, loading
from fednet.encoders.deep.weights import hub_file, hub_json

TEXTS_PER_BATCH = 32


class SiglipTrunk(Trunk):
    model: Any

    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        resized = images.shape[-1] != self.model.config.image_size
        output = self.model(images, interpolate_pos_encoding=bool(resized))
        return output.pooler_output, output.last_hidden_state.mean(1)

    def stages(self) -> list[list[nn.Parameter]]:
        parts = [self.model.embeddings, *self.model.encoder.layers]
        stages = [list(part.parameters()) for part in parts]
        stages[-1] += [*self.model.post_layernorm.parameters(), *self.model.head.parameters()]
        return stages


def build_tower(which: str, card: Card, weights: Path | None) -> Any:
    """The `vision` or `text` half alone, without first filling it with random numbers."""
    import transformers

    # The default token ids are CLIP's: unused here, but warned about.
    settings = card.config[which] | {"bos_token_id": None, "eos_token_id": None}
    config = getattr(transformers, f"Siglip{which.title()}Config")(**settings)
    with torch.device("meta"):
        tower = getattr(transformers, f"Siglip{which.title()}Model")(config)
    if weights is None:
        tower.to_empty(device="cpu")
    else:
        prefix = f"{which}_model."
        with loading(weights), safe_open(weights, "pt") as file:
            names = [name for name in file.offset_keys() if name.startswith(prefix)]
            state = {name.removeprefix(prefix): file.get_tensor(name).float() for name in names}
            tower.load_state_dict(state, assign=True)
    positions = tower.embeddings.position_embedding.num_embeddings
    tower.embeddings.position_ids = torch.arange(positions)[None]
    tower.loss_function = None  # or looking at this property, as tracers do, logs a warning
    return tower.eval()


def embed_texts(
    texts: Sequence[str], name: str, card: Card, weights: Path, folder: str | None
) -> np.ndarray:
    from transformers import AutoTokenizer

    revision = card.origin.get("revision")
    kind = hub_json(name, "tokenizer_config.json", folder, revision)["tokenizer_class"]
    vocabulary = "spiece.model" if kind == "SiglipTokenizer" else "tokenizer.json"
    tower = build_tower("text", card, weights)
    files = hub_file(name, vocabulary, folder, revision).path.parent
    tokenizer = AutoTokenizer.from_pretrained(files, config=tower.config)
    # SigLIP pools the last position, so every text is padded to full length, as in its training.
    length = tower.config.max_position_embeddings
    tokens = tokenizer(
        list(texts), padding="max_length", truncation=True, max_length=length, return_tensors="pt"
    )["input_ids"]
    rows = []
    with torch.inference_mode(), progress("Text", len(texts), "text") as bar:
        for batch in tokens.split(TEXTS_PER_BATCH):
            rows.append(tower(batch).pooler_output.numpy())
            bar.update(len(batch))
    return np.concatenate(rows)
