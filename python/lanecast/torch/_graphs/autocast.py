"""Keeps the setting of autocast at one moment, to be entered again later."""

import contextlib
from typing import NamedTuple

import torch


class Autocast(NamedTuple):
    device_type: str
    is_enabled: bool
    dtype: torch.dtype

    @staticmethod
    def now(device_type: str) -> "Autocast":
        is_enabled = torch.is_autocast_enabled(device_type)
        return Autocast(device_type, is_enabled, torch.get_autocast_dtype(device_type))

    def entered(self) -> contextlib.AbstractContextManager[object]:
        """Turns it on, if it was on then and is off now."""
        if self.is_enabled and not torch.is_autocast_enabled(self.device_type):
            return torch.autocast(self.device_type, self.dtype)
        return contextlib.nullcontext()
