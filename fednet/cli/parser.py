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
      ensemble.precision=fp32  never run backbones in int8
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
      report=false       leave out report.html and the plots

    Writes metrics.json, predictions.csv, report.html and plots as PDF files.

    examples:
      fednet evaluate dataset=scene15
      fednet evaluate model=my_model dataset=folder dataset.root=new_photos
    """


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise FEDNetError(f"{message}. U{' '.join(self.format_usage().split())[1:]}")


class _Command(_Parser):
    """Takes options between its files, as in `search INDEX --top 3 photo.jpg`."""

    _is_parsing = False

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if self._is_parsing or "--" in args:  # intermixed parsing comes back here, and loses --
            return super().parse_known_args(args, namespace)
        self._is_parsing = True
        return self.parse_intermixed_args(args, namespace), []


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
          fednet index photos --index my_index
          fednet search my_index --text "a beach at dusk"

        Downloads go under FEDNET_DATA and cached features under FEDNET_CACHE."""),
        **layout,
    )
    parser.add_argument("--version", action="version", version=fednet.__version__)
    commands = parser.add_subparsers(dest="command", required=True, parser_class=_Command)

    def command(name: str, summary: str, epilog: str, **more: Any) -> argparse.ArgumentParser:
        return commands.add_parser(
            name, help=summary, description=summary, epilog=dedent(epilog), **layout, **more
        )

    usage = "%(prog)s [-m] [option=value ...]"
    command("train", "Fit an ensemble on labelled images and save it.", _TRAIN, usage=usage)
    command("evaluate", "Score a model on test images.", _EVALUATE, usage=usage)
    for add in (_predict, _index, _search, _score, _audit, _export):
        add(command)
    return parser


def _device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", default="auto", help="auto (default), cpu, cuda, cuda:N or mps")


def _csv_output(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--output", metavar="FILE.csv", help="default: standard output")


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
    _csv_output(parser)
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


def _index(command: Any) -> None:
    parser = command(
        "index",
        "Make or update a searchable index of images.",
        """
        methods:
          deep   similar images, by pretrained networks; with SigLIP, also by --text
          bow    similar images, by counts of SIFT words
          tfidf  the same, with rare words counting for more
          color  similar colours
          tree   which indexed object is in a photo, and where

        Run it again to add new files, refresh changed ones and drop deleted ones.
        An index keeps the method and options that it was made with.

        examples:
          fednet index photos --index my_index
          fednet index covers --index my_covers --method tree
          fednet index photos/2019 --index my_index --remove""",
    )
    add = parser.add_argument
    add("images", metavar="IMAGE_OR_DIR", nargs="+", help="files, or folders to search")
    add("--index", metavar="DIR", required=True, help="the index's folder")
    add("--method", metavar="M", help="deep (default), bow, tfidf, color or tree")
    add("--remove", action="store_true", help="take these out of the index; no file is deleted")
    _device(parser)
    add = parser.add_argument_group("deep").add_argument
    add(
        "--encoder",
        dest="encoders",
        metavar="NAME",
        action="append",
        help="an encoder or ensemble; repeat it to fuse several (default: DINOv2-S and SigLIP-B)",
    )
    add("--weights-dir", metavar="DIR", help="where to look first for weight files")
    add = parser.add_argument_group("color").add_argument
    add("--bins", metavar="N", help="for each channel (default 8)")
    add = parser.add_argument_group("bow, tfidf and tree").add_argument
    add("--detector", metavar="NAME", help="sift (default) or orb")
    add("--contrast", metavar="T", help="SIFT's threshold (default 0.04; 0.02 for tree)")
    add("--keypoints", metavar="N", help="the most kept of an image (default 1000)")
    add("--max-side", metavar="PIXELS", help="larger images are reduced to this (default 512)")
    add("--words", metavar="N", help="bow and tfidf: the vocabulary's size (default 1000)")
    add = parser.add_argument_group("tree").add_argument
    add("--branching", metavar="K", help="children of each node (default: suits the collection)")
    add("--depth", metavar="L", help="levels of the tree (default: suits the collection)")
    add("--shortlist", metavar="N", help="candidates to verify (default 10)")
    add("--hamming", metavar="BOOL", help="false scores by words alone (default true)")


def _search(command: Any) -> None:
    parser = command(
        "search",
        "Find similar images, or the objects in photos.",
        """
        Writes query,rank,path,score,error, and for tree also inliers,corners,homography.
        No match is one row with an empty path. Exits with 1 if any query cannot be read.

        examples:
          fednet search my_index photo.jpg --top 5
          fednet search my_index --text "a beach at dusk"
          fednet search my_covers snapshots --output found.csv --report found.html""",
    )
    add = parser.add_argument
    add("index", metavar="INDEX", help="the folder that index made")
    add("queries", metavar="QUERY_OR_DIR", nargs="*", default=[], help="images, or folders of them")
    add("--text", metavar="WORDS", action="append", default=[], help="search by words")
    add("--top", metavar="K", type=count, default=10, help="matches a query (default 10)")
    _csv_output(parser)
    add("--report", metavar="FILE.html", help="also write a page that shows the matches")
    _device(parser)


def _score(command: Any) -> None:
    parser = command(
        "score",
        "Score an index whose folders are the labels.",
        """
        Every image queries all the others. Prints mAP, and precision and recall at K,
        overall and by class. "mAP over hits" divides by the hits among the first K, not by
        all the relevant images, and so reads higher.

        examples:
          fednet score my_index
          fednet score my_index --top 10 --output scores.json""",
    )
    add = parser.add_argument
    add("index", metavar="INDEX", help="the folder that index made")
    add("--top", metavar="K", type=count, default=50, help="results that count (default 50)")
    add("--output", metavar="FILE.json", help="also save the figures")


def _audit(command: Any) -> None:
    parser = command(
        "audit",
        "Find unreadable files, duplicates, leaks, thin classes and wrong labels.",
        """
        Writes audit.html and audit.csv. It never changes your files.

        examples:
          fednet audit photos --output photos_audit
          fednet audit labels.csv --ensemble modern""",
    )
    add = parser.add_argument
    add("folder", metavar="DIR", help="a folder of images, or a CSV file of paths and labels")
    add("--output", metavar="DIR", help="default: a new folder under outputs/audit/")
    add(
        "--ensemble",
        metavar="NAME",
        action="append",
        help="an ensemble or encoder to check labels with; may be repeated (default fast)",
    )
    _device(parser)


def _export(command: Any) -> None:
    parser = command(
        "export",
        "Write a deep ensemble as one ONNX model.",
        """
        Its input `image` is uint8, N×H×W×3, RGB, of any size. Its outputs are `probabilities`
        and `label`, and its metadata has the class names. Classic encoders are refused.

        examples:
          fednet export my_model my_model.onnx""",
    )
    parser.add_argument("model", metavar="MODEL", help="the folder that train saved")
    parser.add_argument("file", metavar="FILE.onnx", help="the file to write")
