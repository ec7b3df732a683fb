"""Fine-tuning: its options, and where its results are kept."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Annotated, Literal

import numpy as np
from annotated_types import Interval

from fednet.base.arrays import Arrays, load_arrays, save_arrays
from fednet.base.errors import FEDNetError, choose
from fednet.base.folders import cache_folder
from fednet.base.hashing import fingerprint
from fednet.base.memo import code_version
from fednet.base.options import Count, Positive
from fednet.data.samples import Sample
from fednet.encoders.base import Encoder
from fednet.encoders.deep.backbone import Backbone
from fednet.training.cluster import Cluster


@dataclass(kw_only=True)
class FineTuning:
    enabled: bool
    members: list[str] | None  # None: every backbone
    stages: Count | Literal["all"]
    epochs: Count
    batch_size: Count
    learning_rate: Positive
    backbone_learning_rate: Positive
    augment: bool
    precision: Literal["auto", "32-true", "16-mixed", "bf16-mixed"]
    validation_fraction: Annotated[float, Interval(gt=0, lt=1)]

    def chosen(self, encoders: Sequence[Encoder]) -> list[Backbone]:
        if not self.enabled:
            return []
        backbones = [encoder for encoder in encoders if isinstance(encoder, Backbone)]
        if not backbones:
            raise FEDNetError("Fine-tuning needs a backbone, and this ensemble has none.")
        if self.members is None:
            return backbones
        by_name = {name: one for one in backbones for name in (one.name, one.label)}
        return list(dict.fromkeys(choose("member to tune", name, by_name) for name in self.members))

    def tune(
        self,
        backbone: Backbone,
        head: Arrays,
        samples: Sequence[Sample],
        labels: np.ndarray,
        *,
        seed: int,
        cluster: Cluster,
    ) -> Arrays:
        """Give `backbone` tuned weights, and return the head that was tuned with it.

        A run with the same inputs resumes from its last epoch, or reuses its result.
        """
        key = fingerprint(
            code_version("training"),
            backbone.cache_key(cluster.device),
            [sample.digest for sample in samples],
            [labels, head, asdict(self), seed],
        )
        folder = cache_folder() / "finetune" / key
        weights, tuned_head = folder / "backbone.safetensors", folder / "head.safetensors"
        finished = tuned_head.exists()
        cluster.wait()
        if not finished:
            from fednet.training.end_to_end import Job, train_end_to_end

            job = Job(backbone, head, samples, labels, folder / "last.ckpt", weights)
            arrays = train_end_to_end(job, self, seed, cluster)
            if cluster.rank == 0:
                save_arrays(tuned_head, arrays)
                job.checkpoint.unlink()
            cluster.wait()
        backbone.use_tuned(weights)
        return load_arrays(tuned_head)
