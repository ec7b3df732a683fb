"""Every command's arguments and help."""

import argparse
from textwrap import dedent
from typing import Any, NoReturn

import fednet
from fednet.base.errors import FEDNetError

HYDRA_COMMANDS = ("train", "evaluate")
_DATA_OPTIONS = """
      dataset=NAME       demo (default), scene15, mit67, sun397, folder or csv
      dataset.root=PATH  your folder, your CSV file, or your copy of a benchmark
      device=NAME        auto (default), cpu, cuda, cuda:N or mps
      devices=N nodes=N  spread the work over processes, GPUs and nodes"""
_TRAIN = f"""
    options, as Hydra overrides:{_DATA_OPTIONS}
      ensemble=NAME      modern (default), fast, paper, tiny, bow, pyramid, fisher, one
                         encoder, or a list such as '[resnet18.a1_in1k@160,bow]'
      classifier=NAME    svm (default), mlp, knn, dt, logistic or diverse
      fusion=NAME        stack (default; add with ensemble=paper), add, average, product,
                         max, vote, weighted or early
      head=false         leave out the 1000-d layer
      finetune=true      train the backbones too
      experiment=NAME    paper or classic: many models and one table
      seed=N             of the split, the folds and all training (default 0)
      output=DIR         where to save (default: a new folder under outputs/)
      weights_dir=DIR    where to look first for weight files
      save_backbones=true  copy the backbones into the model, for use offline
      dataset.test_fraction=0  train on everything and report held-out accuracy
      -m                 sweep: train and evaluate each combination, then show one table
      --cfg job          show every option with its value, and stop

    examples:
      fednet train dataset=folder dataset.root=photos ensemble=fast output=my_model
      fednet train -m dataset=scene15 classifier=mlp,svm,knn,dt fusion=add,average
    """
_EVALUATE = f"""
    options, as Hydra overrides:{_DATA_OPTIONS}
      model=DIR          default: the newest model trained on the same data
      output=DIR         default: evaluation/ in the model's folder

    examples:
      fednet evaluate dataset=scene15
      fednet evaluate model=my_model dataset=folder dataset.root=new_photos
    """


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise FEDNetError(f"{message}. {' '.join(self.format_usage().split()).capitalize()}")


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1 up, not {text!r}")
    return int(text)


def make_parser() -> argparse.ArgumentParser:
    layout: Any = {"formatter_class": argparse.RawDescriptionHelpFormatter}
    parser = _Parser(
        prog="fednet",
        description="Scene recognition and image search with pretrained networks.",
        epilog=dedent("""
        examples:
          fednet train dataset=folder dataset.root=photos output=my_model
          fednet predict my_model new_photos --output labels.csv

        Downloads go under FEDNET_DATA and cached features under FEDNET_CACHE."""),
        **layout,
    )
    parser.add_argument("--version", action="version", version=fednet.__version__)
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, summary: str, epilog: str, **more: Any) -> argparse.ArgumentParser:
        return commands.add_parser(
            name, help=summary, description=summary, epilog=dedent(epilog), **layout, **more
        )

    usage = "%(prog)s [-m] [option=value ...]"
    command("train", "Fit an ensemble on labelled images and save it.", _TRAIN, usage=usage)
    command("evaluate", "Score a model on test images.", _EVALUATE, usage=usage)
    _predict(command)
    return parser


def _device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", default="auto", help="auto (default), cpu, cuda, cuda:N or mps")


def _predict(command: Any) -> None:
    parser = command(
        "predict",
        "Label images with a saved model.",
        """
        Writes path,label,confidence,error. Exits with 1 if any image cannot be read.

        examples:
          fednet predict my_model photo.jpg
          fednet predict my_model photos --output labels.csv --top 3 --precision 0.99""",
    )
    parser.add_argument("model", metavar="MODEL", help="the folder that train saved")
    parser.add_argument(
        "images", metavar="IMAGE_OR_DIR", nargs="+", help="files, or folders to search"
    )
    parser.add_argument("--output", metavar="FILE.csv", help="default: standard output")
    parser.add_argument(
        "--top", metavar="K", type=count, default=1, help="give the K likeliest labels"
    )
    parser.add_argument("--full", action="store_true", help="run every member: no early exit")
    parser.add_argument(
        "--precision",
        metavar="P",
        type=float,
        help="mark images as unsure, so that a share P of the others is right",
    )
    _device(parser)
