"""The optimizers and their learning-rate schedules."""

from typing import Annotated, Literal

import optax
from pydantic import Field

from jaxsep.schema import Count, Natural, Positive, Section

Fraction = Annotated[float, Field(gt=0, lt=1)]


class OptimizerConfig(Section):
    name: Literal["adam", "muon"] = "adam"
    """Muon (Jordan et al., 2024) orthogonalises the updates of matrices, and leaves the rest to Adam."""
    lr: Positive = 5e-4
    schedule: Literal["plateau", "exponential", "cosine", "constant"] = "plateau"
    warmup: Natural = 0
    """Steps over which the rate rises from zero, under any schedule."""
    decay: Fraction = 0.5
    """The factor on the rate at each plateau, or every `decay_steps` of the exponential schedule."""
    decay_steps: Count | None = None
    """For the cosine schedule, the step at which the rate reaches 1%. By default, `train.steps`."""
    plateau: Count = 3
    """How many validations without a new best make a plateau."""
    clip_norm: Positive = 5.0
    weight_decay: Annotated[float, Field(ge=0)] = 1e-5
    """For Adam, an L2 penalty on the gradient, as in PyTorch. For Muon, a decoupled decay of the matrices."""
    beta1: Fraction = 0.9
    beta2: Fraction = 0.999

    def rate(self, steps: int) -> optax.Schedule:
        """The learning rate at each step, before any plateau."""
        span = self.decay_steps or steps
        after_warmup = {
            "exponential": optax.exponential_decay(self.lr, span, self.decay, staircase=True),
            "cosine": optax.cosine_decay_schedule(self.lr, max(1, span - self.warmup), alpha=0.01),
        }.get(self.schedule, optax.constant_schedule(self.lr))
        if not self.warmup:
            return after_warmup
        rising = optax.linear_schedule(self.lr / self.warmup, self.lr, self.warmup - 1)
        return optax.join_schedules([rising, after_warmup], [self.warmup])

    def direction(self) -> optax.GradientTransformation:
        """From a gradient to an update, before the learning rate."""
        b1, b2, decay = self.beta1, self.beta2, self.weight_decay
        rule = optax.chain(optax.add_decayed_weights(decay), optax.adam(1.0, b1, b2))
        if self.name == "muon":
            rule = optax.contrib.muon(1.0, beta=b1, weight_decay=decay, adam_b1=b1, adam_b2=b2, consistent_rms=0.2)
        return optax.named_chain(("clip", optax.clip_by_global_norm(self.clip_norm)), (self.name, rule))

    def on_plateau(self) -> optax.GradientTransformationExtraArgs:
        """Updated with each validation loss, its state's `scale` multiplies the learning rate."""
        floor = 0.0 if self.schedule == "plateau" else 1.0
        return optax.contrib.reduce_on_plateau(self.decay, self.plateau, rtol=0.0, atol=1e-12, min_scale=floor)
