"""Train the network that follows the group GP's passes.

The passes cost more than the network, so each round runs them once on fresh noise, and then takes many steps
on turned and mirrored copies of what they left.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float

from gpgrid_jax.execution.devices import compiled, map_problems, on_cpu
from gpgrid_jax.execution.threads import parallel_map
from gpgrid_jax.execution.tiler import Tiler
from gpgrid_jax.images.group.correction import draft_of
from gpgrid_jax.images.group.examples import Clean, Pair, draw_pair
from gpgrid_jax.images.group.network import CHANGE_SCALES, Draft, Network
from gpgrid_jax.images.group.passes import run_passes
from gpgrid_jax.images.group.settings import Pass

# The rates of Muon, on the hidden matrices, and of Adam, on the rest. Fine-tuning takes a share of them.
_MUON_RATE, _ADAM_RATE, _WEIGHT_DECAY, _FINE_TUNING = 0.006, 0.001, 0.02, 0.3
# The log of a crop's error treats all noise levels alike. This floor keeps flat crops from deciding.
_ERROR_FLOOR = 0.05
# Small, so that the error bars cost the estimate nothing.
_LOG_SCORE_WEIGHT = 0.03
_REUSES, _HELD_OUT_ROUNDS = 4, 4

# A draft, and what its estimate lacks of the clean planes.
Examples = tuple[Draft, Float[Array, "planes side side"]]


class Progress(NamedTuple):
    """All that a stopped training needs to go on."""

    rounds_done: int
    network: Network
    optimiser_state: Any


@dataclass(frozen=True)
class Training:
    """So many `steps` on `batch` crops of this `side` each, with new examples every `steps_a_round`."""

    passes: tuple[Pass, ...]
    steps: int
    from_scratch: bool
    seed: int
    side: int
    batch: int
    steps_a_round: int

    @classmethod
    def for_device(cls, passes: tuple[Pass, ...], steps: int, from_scratch: bool, seed: int) -> "Training":
        side, batch = (96, 4) if on_cpu() else (128, 24)
        # Long rounds spread an example's reuses apart. Even, because examples come in pairs.
        steps_a_round = min(max(steps // 8 * 2, 2), 50)
        return cls(passes, steps, from_scratch, seed, side, batch, steps_a_round)

    @property
    def rounds(self) -> int:
        return -(-self.steps // self.steps_a_round)

    def start(self, network: Network) -> Progress:
        return Progress(0, network, self._optimiser().init(network.weights))

    def run(self, progress: Progress, images: Sequence[Clean]) -> Iterator[Progress]:
        """The progress after each remaining round. Its examples depend only on the seed and its number."""
        weights, state = progress.network.weights, progress.optimiser_state
        remaining = range(int(progress.rounds_done), self.rounds)
        for number, pairs in zip(
            remaining, parallel_map(partial(self._draw, images), remaining), strict=True
        ):
            examples = compiled(_examples)(self.passes, pairs)
            jax.block_until_ready(weights)  # so that the host does not run far ahead
            random = np.random.default_rng(number)
            order = random.permutation(self.steps_a_round * self.batch) % len(examples[1])
            # No `scan`: inside a loop, a convolution's gradient is ten times slower on a CPU.
            for chosen in order.reshape(-1, self.batch):
                flips = random.random((4, self.batch, 1, 1)) < 0.5
                weights, state = self._step(weights, state, examples, chosen, flips)
            yield Progress(number + 1, Network(weights), state)

    def gains(self, networks: Sequence[Network], images: Sequence[Clean]) -> list[float]:
        """What each network adds to the passes' PSNR, in dB, on examples from these images."""
        found = []
        for number in range(_HELD_OUT_ROUNDS):
            examples = compiled(_examples)(self.passes, self._draw(images, 2**31 + number))
            found.append([compiled(_gain)(network, examples) for network in networks])
        return np.mean(found, axis=0).tolist()

    def _draw(self, images: Sequence[Clean], number: int) -> Pair:
        random, count = np.random.default_rng([self.seed, number]), self.batch * self.steps_a_round // _REUSES
        pairs = [draw_pair(images, self.side, random) for _ in range(count // 2)]
        return jax.tree.map(lambda *each: np.stack(each), *pairs)

    def _optimiser(self) -> optax.GradientTransformation:
        total, share = self.rounds * self.steps_a_round, 1 if self.from_scratch else _FINE_TUNING

        def rate(most: float) -> Any:
            return lambda step: share * most * jnp.minimum(50 * (step + 1) / total, 1 - step / total)

        def hidden(weights: dict[str, Any]) -> dict[str, Any]:
            matrix = optax.contrib.MuonDimensionNumbers()
            by_adam = ("first", "last", "bias")
            return {name: None if name.endswith(by_adam) else matrix for name in weights}

        muon = optax.contrib.muon(
            rate(_MUON_RATE),
            weight_decay=_WEIGHT_DECAY,
            adam_learning_rate=rate(_ADAM_RATE),
            muon_weight_dimension_numbers=hidden,
        )
        return optax.chain(optax.zero_nans(), optax.clip_by_global_norm(1.0), muon)

    @partial(jax.jit, static_argnums=0)
    def _step(self, weights: Any, state: Any, examples: Examples, chosen: Array, flips: Array) -> Any:
        batch = _varied(jax.tree.map(lambda planes: planes[chosen], examples), flips)
        updates, state = self._optimiser().update(jax.grad(_loss)(weights, batch), state, weights)
        return optax.apply_updates(weights, updates), state


def _examples(passes: tuple[Pass, ...], pairs: Pair) -> Examples:
    def one(pair: Pair) -> Examples:
        none, own = jnp.zeros((1, *pair.noisy.shape[1:]), bool), jnp.asarray(pair.own_matches)
        passed = run_passes(passes, pair.noisy, None, none, jnp.eye(2), own, Tiler(), len(CHANGE_SCALES))
        return draft_of(passed, pair.noisy, none, own, 1.0), pair.clean - passed.estimate

    found = map_problems(one, pairs)
    return jax.tree.map(lambda planes: planes.reshape(-1, *planes.shape[2:]), found)


def _varied(examples: Examples, flips: Any) -> Examples:
    """Each example mirrored both ways, transposed and negated, or not."""

    def moved(planes: Array) -> Array:
        planes = jnp.where(flips[0], planes[:, ::-1], planes)
        planes = jnp.where(flips[1], planes[:, :, ::-1], planes)
        return jnp.where(flips[2], planes.mT, planes)

    draft, lacking = jax.tree.map(moved, examples)
    negated, lacking = jax.tree.map(lambda planes: jnp.where(flips[3], -planes, planes), (draft, lacking))
    return negated._replace(leverage=draft.leverage), lacking


def _errors(network: Network, examples: Examples) -> tuple[Array, Array]:
    """Each pixel's squared error, and the log of the variance that the network gives it."""
    correction, log_variance = network(examples[0])
    return jnp.square(correction - examples[1]), log_variance


def _loss(weights: Any, examples: Examples) -> Array:
    errors, log_variance = _errors(Network(weights), examples)
    log_score = log_variance + jax.lax.stop_gradient(errors) * jnp.exp(-log_variance)
    return jnp.log(errors.mean((1, 2)) + _ERROR_FLOOR).mean() + _LOG_SCORE_WEIGHT * log_score.mean()


def _gain(network: Network, examples: Examples) -> Array:
    return 10 * jnp.log10(jnp.square(examples[1]).mean() / _errors(network, examples)[0].mean())
