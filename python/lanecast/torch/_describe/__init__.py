"""`describe`, which writes a schedule of a step with no GPU.

The step runs on the meta device, where tensors have shapes and no values. `as_cuda` makes that
behave as a GPU does, `recorder` runs each operator, and `writer` lists it. `shapes` and `loops` say
what its kernels compute, and the model costs those on any profile.
"""
