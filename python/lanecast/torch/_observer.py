"""Whatever watches PyTorch's operators as they run starts from this base."""

from torch.utils._python_dispatch import TorchDispatchMode


class Observer(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call, unused-ignore]

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Otherwise PyTorch imports its compiler for the first operator, which takes seconds."""
        return False
