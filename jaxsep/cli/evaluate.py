"""`jaxsep eval`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from jaxsep.cli import options
from jaxsep.cli.console import print_table, progress_bars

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
    model: Annotated[
        str | None, Option("--model", "-m", help=f"{options.MODEL_HELP} By default, duet.")
    ] = None,
    estimates: Annotated[Path | None, Option(help="Score the files <piece>/<stem> in this folder.")] = None,
    oracle: Annotated[
        Literal["ibm", "irm", "mwf", "mixture"] | None, Option(help="Score a baseline.")
    ] = None,
    split: Annotated[
        Literal["train", "validation", "test"] | None, Option(help="By default, every piece.")
    ] = None,
    pieces: options.Pieces = None,
    exclude: options.Exclude = None,
    instruments: options.Instruments = None,
    layout: options.Layout = None,
    sources: Annotated[
        int | None, Option(min=1, help="For an oracle: every combination of this many parts.")
    ] = None,
    stems: Annotated[
        str | None, Option(help="For estimates or an oracle: parts by name, as in vocals,bass.")
    ] = None,
    seconds: Annotated[
        float | None, Option(help="The length of a segment. By default the thesis' 2.97.")
    ] = None,
    bss: Annotated[
        Literal["fast", "museval", "none"], Option(help="How to compute SDR, SIR and SAR.")
    ] = "fast",
    cluster: options.Cluster = None,
    coordinator: options.Coordinator = None,
    processes: options.Processes = None,
    process_id: options.ProcessId = None,
) -> None:
    """Score a model, another tool's estimates or an oracle."""
    with options.job(cluster, coordinator, processes, process_id), progress_bars() as progress:
        from jaxsep.evaluation.evaluate import evaluate
        from jaxsep.evaluation.scoring import SEGMENT_SECONDS

        summary = evaluate(
            data,
            output,
            model=model,
            estimates=estimates,
            oracle=oracle,
            split=split,
            selection=options.selection(pieces, exclude, instruments, layout),
            sources=sources,
            stems=[name.strip() for name in stems.split(",")] if stems else None,
            seconds=SEGMENT_SECONDS if seconds is None else seconds,
            bss=bss,
            progress=progress,
        )
    print_summary(summary)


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
