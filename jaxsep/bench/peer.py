"""The same work in Asteroid. Nothing here imports JAX, whose memory would count against PyTorch."""

from dataclasses import dataclass
from importlib import import_module
from itertools import permutations
from typing import Any

from jaxsep.bench.measuring import best_of, resident_memory, seconds


@dataclass(frozen=True)
class Peer:
    name: str
    options: dict[str, Any]
    shape: tuple[int, int, int]
    """Batch, sources and samples."""
    device: str
    bfloat16: bool
    runs: int

    def measure(self, compiled: bool = False) -> dict[str, Any]:
        torch, on_gpu = import_module("torch"), self.device == "cuda"
        torch.backends.cudnn.benchmark = True
        model = getattr(import_module("asteroid.models"), self.name)(**self.options).to(self.device)
        # Autocast cannot make complex numbers of bfloat16, so there PyTorch's best is TF32.
        autocast = torch.autocast(self.device, torch.bfloat16, enabled=self.bfloat16 and self.name != "DCUNet")
        torch.set_float32_matmul_precision("high" if self.bfloat16 else "highest")
        run = torch.compile(model) if compiled else model
        optimizer = torch.optim.Adam(model.parameters(), 5e-4, weight_decay=1e-5, fused=True)
        sources = torch.randn(self.shape, device=self.device)
        mixture = sources.sum(1, keepdim=True)

        def forward() -> None:
            with torch.inference_mode(), autocast:
                run(mixture)[0, 0, 0].item()

        def train() -> None:
            optimizer.zero_grad()
            with autocast:
                estimates = run(mixture)
            _pit_si_sdr(torch, estimates.float(), sources).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 5.0)
            optimizer.step()
            if on_gpu:
                torch.cuda.synchronize()

        first = seconds(train) if compiled else None
        with resident_memory() as resident:
            training_seconds = best_of(self.runs, train)
        peak = torch.cuda.max_memory_allocated() if on_gpu else resident.peak
        model.eval()
        return {
            "compile_seconds": first,
            "forward_seconds": best_of(self.runs, forward),
            "training_seconds": training_seconds,
            "peak_bytes": peak,
            "parameters": sum(parameter.numel() for parameter in model.parameters()),
            "torch": str(torch.__version__),
        }


def _pit_si_sdr(torch: Any, estimates: Any, targets: Any) -> Any:
    e, s = (torch.nn.functional.normalize(x - x.mean(-1, keepdim=True), dim=-1) for x in (estimates, targets))
    explained = (s @ e.mT).square()
    pairwise, sources = 10 * torch.log10((1 - explained) / (explained + 1e-8)), list(range(s.shape[1]))
    return torch.stack([pairwise[:, sources, list(order)].mean(-1) for order in permutations(sources)]).amin(0).mean()
