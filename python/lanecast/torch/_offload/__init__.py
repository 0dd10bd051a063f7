"""Runs a model whose weights do not all fit the GPU.

`weights` takes the model's tensors over, and `blocks` sorts them by the modules that use them. The
host keeps the true values, in `packs`. A block has its tensors from the `ring` only while it runs,
and otherwise a `stand_in` for each. `watching` and `timing` sample a pass, the library plans it,
and `runtime` follows that plan through `hooks`, with `room` for each call's activations.
"""
