"""How the mathematics is run. This is the only code that knows what hardware it is on.

`tiler` runs a function over the `tiles` of an image. `devices` compiles for the CPU or accelerator at hand,
`programs` keeps what it traced, and `lanes` keeps an accelerator busy. `threads` spreads work over the cores,
and `progress` reports it; those two load no JAX.
"""
