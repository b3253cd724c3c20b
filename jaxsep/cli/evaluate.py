"""`jaxsep eval` and `jaxsep report`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from jaxsep.cli import options
from jaxsep.cli.console import print_table, progress_bars
from jaxsep.errors import UserError

_HEADINGS = {
    "si_sdr": "SI-SDR",
    "si_sdr_improvement": "improvement",
    "sdr": "SDR",
    "sir": "SIR",
    "sar": "SAR",
}


def evaluate(
    data: options.Data,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="For scores.csv and summary.json.")],
    models: options.Models = None,
    weights: options.Weights = None,
    sweep: Annotated[str | None, Option(help="Blend two models at these weights of the first, as 0,0.25,1.")] = None,
    wiener: options.Wiener = None,
    estimates: Annotated[Path | None, Option(help="Score the files <piece>/<stem> in this folder.")] = None,
    oracle: Annotated[Literal["ibm", "irm", "mwf", "mixture"] | None, Option(help="Score a baseline.")] = None,
    split: Annotated[Literal["train", "validation", "test"] | None, Option(help="By default, every piece.")] = None,
    pieces: options.Pieces = None,
    exclude: options.Exclude = None,
    instruments: options.Instruments = None,
    layout: options.Layout = None,
    sources: Annotated[int | None, Option(min=1, help="For an oracle: every combination of this many parts.")] = None,
    stems: options.Stems = None,
    groups: options.Groups = None,
    seconds: Annotated[float | None, Option(help="The length of a segment. By default the thesis' 2.97.")] = None,
    bss: Annotated[Literal["fast", "museval", "none"], Option(help="How to compute SDR, SIR and SAR.")] = "fast",
    cluster: options.Cluster = None,
    coordinator: options.Coordinator = None,
    processes: options.Processes = None,
    process_id: options.ProcessId = None,
) -> None:
    """Score a model, another tool's estimates or an oracle."""
    with options.job(cluster, coordinator, processes, process_id), progress_bars() as progress:
        from jaxsep.evaluation.evaluate import evaluate
        from jaxsep.evaluation.scoring import SEGMENT_SECONDS

        score = partial(
            evaluate,
            data,
            model=models,
            wiener=wiener,
            estimates=estimates,
            oracle=oracle,
            split=split,
            selection=options.selection(pieces, exclude, instruments, groups, layout),
            sources=sources,
            stems=options.listed(stems, str),
            seconds=SEGMENT_SECONDS if seconds is None else seconds,
            bss=bss,
            progress=progress,
        )
        if sweep and (weights or len(models or ()) != 2):
            raise UserError("--sweep blends two models; give -m twice, and no --weights")
        swept = {w: score(output / f"weight-{w:g}", weights=[w, 1 - w])["piece"] for w in options.listed(sweep, float)}
        summary = None if swept else score(output, weights=options.listed(weights, float) or None)
    if summary:
        print_summary(summary)
    else:
        print_table(["weight", *_HEADINGS.values()], [[w, *map(means.get, _HEADINGS)] for w, means in swept.items()])


def report(
    folders: Annotated[list[Path], Argument(metavar="EVAL_DIR...", help="Several are compared with the first.")],
    output: Annotated[Path | None, Option("--output", "-o", help="By default, report.html in the first.")] = None,
) -> None:
    """Explain an evaluation's scores by musical context, on a page with plots and audio."""
    from jaxsep.evaluation.report.page import write_report

    with progress_bars() as progress:
        path = write_report(folders, output, progress)
    print(path)


def print_summary(summary: dict[str, Any]) -> None:
    scopes = {"by segment": summary["segment"], "by whole piece": summary["piece"]}
    print_table(
        ["mean, dB", *_HEADINGS.values(), "examples", "silent references"],
        [
            [name, *map(means.get, _HEADINGS), means["examples"], means["silent_references"]]
            for name, means in scopes.items()
            if means["examples"]
        ],
    )
    if not summary["segment"]["examples"]:
        print()
        print_table(
            ["dB", "median SDR", "median SIR", "median SAR", "mean SNR", "deviation", "median SNR"],
            [
                [
                    name,
                    *(scores.get(metric, {}).get("median") for metric in ("sdr", "sir", "sar")),
                    *scores["snr"].values(),
                ]
                for name, scores in summary["instruments"].items()
            ],
        )
