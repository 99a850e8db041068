"""Choose hyperparameters by evidence, with any optax optimiser."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree
from jaxtyping import Array, ArrayLike, Bool, Float, Int

from gpgrid_jax.execution.lanes import repeat
from gpgrid_jax.gp.evidence import Build, Evidence, Exact
from gpgrid_jax.gp.kernels import Kernel
from gpgrid_jax.gp.model import Fit, Model, as_data
from gpgrid_jax.gp.optimisers import average_information, promised_gain
from gpgrid_jax.gp.prediction import Posterior
from gpgrid_jax.gp.variances import Score


class _Search(NamedTuple):
    parameters: Float[Array, " p"]
    optimiser: Any
    best: Float[Array, " p"]
    best_value: Float[Array, ""]
    steps: Int[Array, ""]
    converged: Bool[Array, ""]
    failures: Int[Array, ""]
    posterior: Posterior


def fit(
    model: Model,
    x: ArrayLike,
    y: ArrayLike,
    *,
    optimiser: optax.GradientTransformation | None = None,
    evidence: Evidence | None = None,
    fit_noise: bool = True,
    prior: Model | None = None,
    prior_std: float = 1.0,
    max_steps: int = 100,
    tolerance: float = 0.01,
    lanes: int | None = None,
) -> Fit:
    """Minimise the negative log evidence over the logs of the hyperparameters, starting from `model`.

    One that its kernel names in `signed`, or that starts at zero or below, is searched as it is.
    Gradients flow through the returned evidence, as at an optimum; the fitted values count as constants.

    Args:
        model: Where to start.
        x: Inputs, `(points, dimensions)`.
        y: Outputs; NaN leaves a point out.
        optimiser: Any optax optimiser; the default is `average_information()`.
        evidence: `Exact()`, the default, or `Blocks` or `Nystrom`.
        fit_noise: False keeps `model.noise_std`.
        prior: The medians of log-normal priors on the hyperparameters, or None for no prior.
        prior_std: The priors' standard deviation, in natural-log units. A signed one's prior is normal.
        max_steps: The most evaluations of the evidence, apart from an optimiser's own line search.
        tolerance: Stop when a Newton step promises fewer nats than this.
        lanes: Under a `vmap` over models and data, step this many fits at once, so that none waits for the
            slowest. The results are the same.

    Returns:
        The best `model`, its `negative_log_evidence`, and the `steps`, whether they `converged`, and how many
        were `failures`.

    Example:
        >>> x = np.linspace(0, 6, 12)
        >>> start = gp.Model(gp.SquaredExponential(0.3), noise_std=0.1)
        >>> fitted = jax.jit(lambda y: gp.fit(start, x, y, fit_noise=False))(np.sin(x))
        >>> bool(fitted.model.kernel.lengthscale > 1)
        True
    """
    return fit_with_posterior(
        model,
        x,
        y,
        optimiser=optimiser,
        evidence=evidence,
        fit_noise=fit_noise,
        prior=prior,
        prior_std=prior_std,
        max_steps=max_steps,
        tolerance=tolerance,
        lanes=lanes,
    )[0]


def fit_with_posterior(
    model: Model,
    x: ArrayLike,
    y: ArrayLike,
    *,
    optimiser: optax.GradientTransformation | None,
    fit_noise: bool,
    max_steps: int,
    tolerance: float,
    evidence: Evidence | None = None,
    prior: Model | None = None,
    prior_std: float = 1.0,
    lanes: int | None = None,
) -> tuple[Fit, Posterior]:
    """`fit`, and the best model's posterior at the observed points, without factorising again.

    That posterior has no gradient, and is NaN unless the evidence is exact.
    """
    method = Exact() if evidence is None else evidence
    stepper = optax.with_extra_args_support(average_information() if optimiser is None else optimiser)
    data = as_data(x, y)
    fixed_model, fixed_data = jax.lax.stop_gradient((model, data))
    ends = fixed_model, fixed_model if prior is None else jax.lax.stop_gradient(prior)
    values = jnp.stack([_free(each, fit_noise, data.y.dtype)[0] for each in ends])
    signed = (values <= 0).any(0) | np.array(_declared_signed(model.kernel) + [False] * fit_noise, bool)
    start, centre = jnp.where(signed, values, jnp.log(jnp.where(signed, 1, values)))
    precision = 0.0 if prior is None else prior_std**-2

    def penalty(parameters: Array, centre: Array) -> Array:
        return precision * jnp.square(parameters - centre).sum() / 2

    def step(search: _Search, given: tuple[Model, Array, Array, Any]) -> _Search:
        fixed_model, signed, centre, prepared = given
        build = _builder(fixed_model, fit_noise, signed, centre.dtype)

        def objective(parameters: Array, information: Array | None = None) -> Array:
            # Optax's line searches hand every extra argument on to the objective.
            return method.value(build(parameters), prepared) + penalty(parameters, centre)

        here = search.parameters
        value, gradient, information, posterior = method.score(build, here, prepared)
        value, gradient = value + penalty(here, centre), gradient + precision * (here - centre)
        information += precision * jnp.eye(len(here), dtype=here.dtype)
        updates, state = stepper.update(
            gradient,
            search.optimiser,
            here,
            value=value,
            grad=gradient,
            value_fn=objective,
            information=information,
        )
        sound = jnp.isfinite(value) & jnp.isfinite(updates).all()
        better = value < search.best_value
        promised = promised_gain(Score(value, gradient, information))
        posterior = search.posterior if posterior is None else posterior
        return _Search(
            jnp.where(sound, here + updates, (here + search.best) / 2),
            jax.tree.map(lambda new, old: jnp.where(sound, new, old), state, search.optimiser),
            jnp.where(better, here, search.best),
            jnp.where(better, value, search.best_value),
            search.steps + 1,
            sound & (promised < tolerance) & (value < search.best_value + 10 * tolerance),
            search.failures + ~sound,
            jax.tree.map(partial(jnp.where, better), posterior, search.posterior),
        )

    zero, worst = jnp.zeros((), int), jnp.full((), jnp.inf, start.dtype)
    unknown = Posterior(*jnp.full((2, len(data.y)), jnp.nan, start.dtype))
    search = _Search(start, stepper.init(start), start, worst, zero, jnp.array(False), zero, unknown)
    given = fixed_model, signed, centre, method.prepare(fixed_model, fixed_data)
    search = repeat(lambda s: ~s.converged & (s.steps < max_steps), step, search, given, lanes)
    fitted = _builder(model, fit_noise, signed, start.dtype)(search.best)
    value = _known(search.best_value - penalty(search.best, centre), method, fitted, data)
    return Fit(fitted, value, search.steps, search.converged, search.failures), search.posterior


def _free(model: Model, fit_noise: bool, dtype: Any) -> tuple[Float[Array, " p"], Build]:
    """The free hyperparameters as one vector, and the way back to a model."""
    free = {"kernel": model.kernel} | ({"noise_std": model.noise_std} if fit_noise else {})
    flat, unravel = ravel_pytree(jax.tree.map(lambda leaf: jnp.asarray(leaf, dtype), free))
    return flat, lambda values: model._replace(**unravel(values))


def _declared_signed(kernel: Kernel) -> list[bool]:
    """For each number among a kernel's leaves, whether its own kernel names it in `signed`."""
    flags = []
    for path, part in jax.tree.leaves_with_path(kernel, lambda p: p is not kernel and isinstance(p, Kernel)):
        named = getattr(path[0], "name", None) in kernel.signed
        flags += _declared_signed(part) if isinstance(part, Kernel) else [named] * jnp.asarray(part).size
    return flags


def _builder(model: Model, fit_noise: bool, signed: Bool[Array, " p"], dtype: Any) -> Build:
    """From the vector that is searched to a model: signed values stand as they are, the others as logs."""
    unravel = _free(model, fit_noise, dtype)[1]
    return lambda at: unravel(jnp.where(signed, at, jnp.exp(jnp.where(signed, 0, at))))


def _known(value: Array, method: Evidence, model: Model, data: Any) -> Array:
    """`value`, with the derivative of the evidence: only asking for that repeats the factorisation."""

    @jax.custom_jvp
    def known(value: Array, model: Model, data: Any) -> Array:
        return value

    @known.defjvp
    def _(primals: tuple[Any, ...], tangents: tuple[Any, ...]) -> tuple[Array, Array]:
        def evaluate(model: Model, data: Any) -> Array:
            return method.value(model, method.prepare(model, data))

        return primals[0], jax.jvp(evaluate, primals[1:], tangents[1:])[1]

    return known(value, model, data)
