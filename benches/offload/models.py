"""Models of three kinds with random weights in BF16, each with the arguments of a call."""

from collections.abc import Callable
from typing import Any

import diffusers
import timm
import torch
import transformers
from torch import nn

Case = tuple[nn.Module, tuple[Any, ...], dict[str, Any]]


def noise(*shape: int) -> torch.Tensor:
    return torch.randn(shape, device="cuda", dtype=torch.bfloat16)


def llama() -> Case:
    """Llama 2 7B, on a prompt of 4096 tokens."""
    config = transformers.LlamaConfig(use_cache=False)
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    return model, (torch.randint(config.vocab_size, (1, 4096)),), {}


def flux() -> Case:
    """FLUX.1 with 8 of its 19 double blocks and 16 of its 38 single ones, at 1024 by 1024."""
    model = diffusers.FluxTransformer2DModel(num_layers=8, num_single_layers=16).bfloat16()
    inputs = {
        "hidden_states": noise(1, 4096, 64),
        "encoder_hidden_states": noise(1, 512, 4096),
        "pooled_projections": noise(1, 768),
        "timestep": noise(1),
        "img_ids": noise(4096, 3),
        "txt_ids": noise(512, 3),
    }
    return model, (), inputs


def convnext() -> Case:
    """ConvNeXt XXL, on four images of 256 by 256."""
    model = timm.create_model("convnext_xxlarge", ls_init_value=0.1)
    return model.bfloat16(), (noise(4, 3, 256, 256),), {}


MODELS: dict[str, Callable[[], Case]] = {"llama": llama, "flux": flux, "convnext": convnext}
