"""Runs a model whose weights do not all fit the GPU.

`weights` takes the model's tensors over, and `blocks` groups them by the modules that use them. The
host keeps the true values. A block's tensors are on the GPU only while it runs, lent by the `ring`,
and are otherwise each a `stand_in`. `watching` and `timing` sample a pass, the library plans it,
and `runtime` follows that plan through `hooks`, with `room` for each call's activations.
"""
