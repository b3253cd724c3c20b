"""Commands that measure audio: `jaxsep loudness` and `jaxsep data`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from jaxsep.cli import options
from jaxsep.cli.console import print_json, print_table, progress_bars


def loudness(
    source: Annotated[str, Argument(metavar="FILE_OR_DATA", help="A mix, or a folder of pieces with stems.")],
    model: Annotated[
        str | None, Option("--model", "-m", help=f"{options.MODEL_HELP} For a mix, duet by default.")
    ] = None,
    pieces: options.Pieces = None,
    exclude: options.Exclude = None,
    stems: options.Stems = None,
    groups: options.Groups = None,
    layout: options.Layout = None,
    plot: Annotated[Path | None, Option(help="Draw violin plots, as .png, .svg or .pdf.")] = None,
    as_json: options.Json = False,
) -> None:
    """Each source's loudness relative to the mix, in LU: measured from stems, estimated by a model, or both."""
    from jaxsep.data.dataset import open_dataset
    from jaxsep.evaluation import balance
    from jaxsep.inference.separator import load

    with progress_bars() as progress:
        if Path(source).is_file():
            table = balance.of_file(Path(source), load(model or "duet"))
        else:
            dataset = open_dataset(source, options.selection(pieces, exclude, None, groups, layout), progress)
            table = balance.of_dataset(dataset, load(model) if model else None, options.listed(stems, str), progress)
    errors = balance.error_statistics(table) if {"measured", "estimated"} <= set(table) else {}
    if as_json:
        print_json({"sources": table.to_dict("records")} | ({"errors": errors} if errors else {}))
    else:
        shown = table.filter(["piece", "source", "measured", "estimated"])
        print_table(list(shown), shown.itertuples(index=False))
        if errors:
            by_source = {
                f"corrected_rmse, {name}": value for name, value in errors.pop("corrected_source_rmse", {}).items()
            }
            print()
            print_table(["error", "LU"], (errors | by_source).items())
    if plot:
        balance.plot_violins(table, plot)


def describe(
    data: options.Data,
    pieces: options.Pieces = None,
    exclude: options.Exclude = None,
    instruments: options.Instruments = None,
    groups: options.Groups = None,
    layout: options.Layout = None,
    as_json: options.Json = False,
) -> None:
    """Summarise a data set: pieces, duration, activity, polyphony, loudness and dynamic range."""
    from jaxsep.data.dataset import open_dataset
    from jaxsep.evaluation.survey import survey

    with progress_bars() as progress:
        found = survey(
            open_dataset(data, options.selection(pieces, exclude, instruments, groups, layout), progress), progress
        )
    if as_json:
        print_json(found)
        return
    splits = ", ".join(f"{count} {name}" for name, count in found["splits"].items())
    print(
        f"{found['pieces']} pieces ({splits}), {found['seconds'] / 60:.1f} minutes, in the {found['layout']} layout\n"
    )
    print_table(
        ["instrument", "parts", "minutes", "active, %"],
        [
            [name, of["parts"], of["seconds"] / 60, 100 * of["active_share"]]
            for name, of in found["instruments"].items()
        ],
    )
    print()
    print_table(
        ["parts playing", "% of the time"], [[count, 100 * share] for count, share in found["polyphony"].items()]
    )
    print()
    levels = {"loudness, LUFS": found["loudness_lufs"], "dynamic range, dB": found["dynamic_range_db"]}
    print_table(["mixtures", "least", "median", "most"], [[name, *values.values()] for name, values in levels.items()])
