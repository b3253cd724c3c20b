"""`jaxsep export` and `jaxsep import`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from jaxsep.cli import options
from jaxsep.errors import UserError

Format = Literal["safetensors", "stablehlo", "asteroid"]
Output = Annotated[Path, Option("--output", "-o", metavar="FILE", dir_okay=False)]
_BY_SUFFIX: dict[str, Format] = {
    ".stablehlo": "stablehlo",
    ".bin": "asteroid",
    ".pth": "asteroid",
    ".pt": "asteroid",
}


def export(
    model: Annotated[str, Argument(help=options.MODEL_HELP)],
    output: Output,
    kind: Annotated[Format | None, Option("--format", help="By default as FILE's ending says, or safetensors.")] = None,
    step: options.Step = None,
    dtype: Annotated[Literal["float32", "float16", "bfloat16"], Option(help="For safetensors.")] = "float32",
    samples: Annotated[
        int | None, Option(min=1, help="For stablehlo: the input's length, if not as in training.")
    ] = None,
) -> None:
    """Write a model as one file."""
    from jaxsep.weights import asteroid, file, stablehlo
    from jaxsep.weights.loading import load_model

    kind = kind or _BY_SUFFIX.get(output.suffix, "safetensors")
    if (dtype != "float32" and kind != "safetensors") or (samples and kind != "stablehlo"):
        raise UserError(
            f"the {kind} format does not take that option; --dtype is for safetensors, --samples for stablehlo"
        )
    _keep(Path(model), output)
    trained = load_model(model, step)
    if kind == "safetensors":
        file.save(trained, output, dtype)
    elif kind == "stablehlo":
        stablehlo.export_file(trained, output, samples)
    else:
        asteroid.export_file(trained, output)
    print(output)


def import_(
    source: Annotated[Path, Argument(metavar="ASTEROID_FILE", help="A pytorch_model.bin or best_model.pth.")],
    output: Output,
    sample_rate: Annotated[int | None, Option(min=1, help="The model's sample rate, for files that lack it.")] = None,
    seconds: Annotated[float, Option(min=0.1, max=300, help="The length of a chunk when separating.")] = 3.0,
) -> None:
    """Convert an Asteroid model to a jaxsep weight file. Needs no PyTorch, and runs no code from the file."""
    from jaxsep.weights import asteroid, file

    _keep(source, output)
    file.save(asteroid.import_file(source, sample_rate, seconds), output)
    print(output)


def _keep(source: Path, output: Path) -> None:
    if source.resolve() == output.resolve():
        raise UserError(f"that would overwrite {source}; choose another name with -o")
