"""`graphed`, which replays a step as CUDA graphs and gives the values of the plain step.

A graph repeats the GPU's work and nothing else. So a step is first run as it is, and watched:
`code` notes the Python that runs, and `work` the operators. From that code, `surroundings` finds
the variables that the step can read or write. A graph is used only while they are unchanged, and a
step that changes them itself is refused. Calls of optimisers stay outside the graph (`updates`).
`graph` captures and replays the rest, and `proof` holds it against the plain step.

`torch.cuda.make_graphed_callables` is no base for this. It takes a forward pass alone, refuses
autocast's cache, and its warm-up changes running statistics and the random state.
"""
