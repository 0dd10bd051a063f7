"""Runs a function over data on the host in chunks, with its copies and kernels overlapped.

`entry.pipeline` makes a `Pipeline` for tensors, or a `StreamPipeline` for a source of items. Both
sample the function, have the library's planner choose a plan, and then run that.
"""
