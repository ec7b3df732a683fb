"""`train` and `evaluate` under Hydra."""

import os
import shlex
import sys
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest.mock import patch

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from fednet.base.devices import resolve_device
from fednet.base.errors import FEDNetError
from fednet.base.folders import user_path
from fednet.base.options import CONF, Count, configure
from fednet.base.progress import log
from fednet.cli.console import start_logging
from fednet.cli.overrides import quoted, translate, typed_path
from fednet.data.sources import data_source
from fednet.ensemble.recipe import make_recipe
from fednet.ensemble.saving import MODEL
from fednet.training.cluster import Cluster, launched_shape
from fednet.workflows.evaluate import evaluate
from fednet.workflows.experiments import run_experiment
from fednet.workflows.runs import new_folder
from fednet.workflows.sweep import close_sweep, report_job
from fednet.workflows.train import Saving, train

_RECIPE = (
    "ensemble",
    "classifier",
    "fusion",
    "head",
    "finetune",
    "seed",
    "early_exit_budget",
    "weights_dir",
)


@dataclass(kw_only=True)
class _RunOptions:
    devices: Count | None
    nodes: Count | None
    save_backbones: bool
    report: bool


@dataclass
class _Invocation:
    """What the jobs need to know of the command line. Launchers send it to other processes."""

    command: str
    arguments: Sequence[str]
    argv: list[str]
    sweep: str | None  # a name that tells this sweep's jobs from older ones in its folder

    def typed(self, key: str) -> str | None:
        values = [
            a.partition("=")[2] for a in self.arguments if a.lstrip("+").startswith(f"{key}=")
        ]
        return values[-1] if values else None

    def job(self, config: DictConfig) -> None:
        start_logging()
        values: Any = OmegaConf.to_container(config, resolve=True)
        options = configure(_RunOptions, {key: values[key] for key in _RunOptions.__annotations__})
        source = data_source(values["dataset"])
        choices = {key: values[key] for key in _RECIPE}
        recipe = make_recipe(**choices)
        output, model = (user_path(values[k]) if values[k] else None for k in ("output", "model"))
        job = HydraConfig.get()
        if self.sweep:
            output = Path(job.runtime.output_dir)
            log.info(f"#{job.job.num} {' '.join(o.lstrip('+') for o in job.overrides.task)}")
        cluster = self._cluster(resolve_device(values["device"]), options)
        if self.command == "train" and values.get("experiment"):
            return run_experiment(values["experiment"], source, choices, cluster, output)
        figures = None
        if self.command == "train":
            if model:
                raise FEDNetError("model= is for evaluate. Say where to save with output=DIR.")
            saving = Saving(
                output=output, with_backbones=options.save_backbones, sweep=bool(self.sweep)
            )
            model = train(source, recipe, cluster, saving)
            if not self.sweep:
                return None
            record = MODEL.read(model)["record"]
            figures = None if record["data"]["test"] else record.get("held_out")
        named = self.typed("dataset") or source.is_located or not model
        figures = figures or evaluate(
            source if named else None,
            model,
            cluster,
            output=output,
            train_command=self._train_command(),
            show_table=not self.sweep,
            report=options.report,
        )
        if self.sweep and output:
            report_job(output, self.sweep, job.job.num, list(job.overrides.task), figures)
        return None

    def _cluster(self, device: str, options: _RunOptions) -> Cluster:
        launched = (1, 1) if self.sweep else launched_shape()
        devices, nodes = options.devices or launched[0], options.nodes or launched[1]
        if self.sweep and devices * nodes > 1:
            raise FEDNetError(
                "A sweep's jobs take one device each. Spread them with hydra/launcher=."
            )
        with patch.object(sys, "argv", self.argv):  # Lightning starts the other processes from it
            return Cluster(device, devices, nodes)

    def _train_command(self) -> str:
        program = (
            ["python", "train.py"] if self.argv[0].endswith("evaluate.py") else ["fednet", "train"]
        )
        return shlex.join(program + [a for a in self.arguments if a.startswith("dataset")])


def run_hydra(command: str, arguments: Sequence[str]) -> None:
    is_sweep = bool({"-m", "--multirun", "hydra.mode=MULTIRUN"} & set(arguments))
    invocation = _Invocation(command, arguments, sys.argv, uuid.uuid4().hex if is_sweep else None)

    failures: list[Exception] = []

    @hydra.main(str(CONF), "config", version_base="1.3")
    def app(config: DictConfig) -> None:
        try:
            invocation.job(config)
        except (FEDNetError, OSError, OmegaConfBaseException) as error:
            if is_sweep:  # where Hydra's line on which job failed is wanted
                raise
            failures.append(error)

    folder = None
    try:
        translated = translate(arguments, sweep=is_sweep)
        if is_sweep:
            given = invocation.typed("output") or invocation.typed("hydra.sweep.dir")
            folder = user_path(typed_path(given)) if given else new_folder("multirun")
            translated.append(f"hydra.sweep.dir={quoted(str(folder))}")
        # With HYDRA_FULL_ERROR, Hydra raises instead of printing a traceback and exiting.
        with patch.object(sys, "argv", [sys.argv[0], *translated]):
            os.environ["HYDRA_FULL_ERROR"] = "1"
            app()
        if failures:
            raise failures[0]
    except (HydraException, OmegaConfBaseException) as error:
        raise FEDNetError(" ".join(str(error).split("Config search path")[0].split())) from error
    finally:
        if folder and invocation.sweep:
            close_sweep(folder, invocation.sweep)
