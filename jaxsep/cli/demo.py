"""`jaxsep demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from jaxsep.cli import options
from jaxsep.cli.console import progress_bars
from jaxsep.cli.evaluate import print_summary


def demo(
    output: Annotated[Path, Option("--output", "-o", metavar="DIR")] = Path("jaxsep-demo"),
    overrides: options.Overrides = None,
) -> None:
    """Train a small model on built-in data, score it on unseen pieces, and write stems."""
    import soundfile

    import jaxsep
    from jaxsep.data.dataset import BUILTIN, open_dataset
    from jaxsep.data.segments import ensembles
    from jaxsep.evaluation.takes import read_take
    from jaxsep.inference.files import separate_file
    from jaxsep.weights.loading import bundled_models

    with progress_bars() as progress:
        jaxsep.train("quickstart", output / "run", overrides or (), progress=progress)
        dataset = open_dataset(BUILTIN)
        take = read_take(dataset, next(ensembles(dataset.split("test"), 2)), mono=True)
        soundfile.write(mixture := output / "mixture.wav", take.mixture.T, take.rate, "FLOAT")
        models = {
            "quickstart": (output / "run", "The model just trained"),
            "duet": (bundled_models()["duet"], "The bundled duet model"),
        }
        for name, (model, title) in models.items():
            summary = jaxsep.evaluate(BUILTIN, output / name / "eval", model=model, split="test", progress=progress)
            print(f"\n{title}, on unseen synthetic duets:")
            print_summary(summary)
            print(f"Stems of {mixture}:", *separate_file(jaxsep.load(model), mixture, output / name))
