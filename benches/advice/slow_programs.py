"""Programs as people first write them. Each also has the edits that the advice asks for."""

import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import lanecast.torch
import peft
import torch
import torchvision
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader
from transformers import LlamaConfig, LlamaForCausalLM, get_linear_schedule_with_warmup

Run = Callable[[], list[float]]


@dataclass
class Advice:
    """The steps taken so far, with the helpers that their printed lines call."""

    changes: dict[str, str] = field(default_factory=dict)
    helpers: set[str] = field(default_factory=set)

    def take(self, step: dict[str, Any]) -> None:
        self.changes[step["rewrite"]] = step["change"]
        self.helpers.update(re.findall(r"lanecast\.torch\.(\w+)\(", step.get("code", "")))

    def __contains__(self, rewrite: str) -> bool:
        return rewrite in self.changes

    def to_gpu(self, *tensors: Tensor) -> list[Tensor]:
        """The host never writes to these again."""
        if "prefetched" in self.helpers:
            return list(lanecast.torch.prefetched(*tensors, device="cuda", non_blocking=True))
        at_once = "pinned" in self or "drop-syncs" in self
        return [tensor.to("cuda", non_blocking=at_once) for tensor in tensors]

    def wrapped(self, step: Callable[..., Tensor]) -> Callable[..., Tensor]:
        return lanecast.torch.graphed(step) if "graphed" in self.helpers else step

    def collect(self, values: list[Any], value: Tensor) -> None:
        values.append(value.detach().clone() if "defer-reads" in self else value.item())

    def collected(self, values: list[Any]) -> list[float]:
        return list(torch.stack(values).tolist()) if "defer-reads" in self else values

    def loader_options(self) -> dict[str, Any]:
        asked = re.search(r"about (\d+) workers", self.changes.get("ready-data", ""))
        return {"num_workers": int(asked[1]) if asked else 0, "pin_memory": "pinned" in self}


def decoding(advice: Advice) -> Run:
    """Greedy decoding with a cache of keys and values, one token at a time."""
    torch.manual_seed(0)
    width, heads, layers, tokens, words = 768, 12, 12, 32, 32_000
    embed, head = nn.Embedding(words, width).cuda(), nn.Linear(width, words).cuda()
    sizes = [(width, 3 * width), (width, width), (width, 4 * width), (4 * width, width)]
    blocks = [[nn.Linear(*size).cuda() for size in sizes] for _ in range(layers)]
    cache = torch.zeros(layers, 2, 1, heads, tokens, width // heads, device="cuda")
    positions = torch.arange(tokens, device="cuda")

    def attend(parts: Tensor, kept: Tensor, position: Tensor | int) -> Tensor:
        if isinstance(position, int):
            kept[:, :, :, position : position + 1] = parts[1:]
            return functional.scaled_dot_product_attention(parts[0], *kept[..., : position + 1, :])
        kept.index_copy_(3, position, parts[1:])
        mask = (positions <= position).view(1, 1, 1, tokens)
        return functional.scaled_dot_product_attention(parts[0], *kept, attn_mask=mask)

    def step(token: Tensor, position: Tensor | int) -> Tensor:
        with torch.no_grad():
            state = embed(token)
            for (project, mix, widen, narrow), kept in zip(blocks, cache, strict=True):
                parts = project(functional.layer_norm(state, [width])).view(3, 1, heads, 1, -1)
                state = state + mix(attend(parts, kept, position).reshape(1, width))
                state = state + narrow(widen(functional.layer_norm(state, [width])).relu())
            return head(state).argmax(-1)

    first = torch.ones(1, dtype=torch.long, device="cuda")
    replay = advice.wrapped(step) if "graph" in advice else None

    def run() -> list[float]:
        token, text = first, list[Any]()
        for index in range(tokens):
            token = replay(token, positions[index : index + 1]) if replay else step(token, index)
            advice.collect(text, token[0])
        return advice.collected(text)

    return run


def generating(advice: Advice) -> Run:
    """The same job through Transformers, with a small Llama."""
    torch.manual_seed(0)
    config = LlamaConfig(
        hidden_size=1024, intermediate_size=2816, num_hidden_layers=8, num_attention_heads=16
    )
    model = LlamaForCausalLM(config).cuda().eval()
    prompt = torch.arange(10, 26, device="cuda").unsqueeze(0)
    options = {"cache_implementation": "static"} if "graph" in advice else {}

    def run() -> list[float]:
        text = model.generate(prompt, min_new_tokens=32, max_new_tokens=32, **options)
        return list(text[0].tolist())

    return run


class Noise:
    """Images that take a core about half a millisecond each, as decoding them would."""

    def __len__(self) -> int:
        return 100_000

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        generator = torch.Generator().manual_seed(index)
        return torch.randn(3, 160, 160, generator=generator), index % 1000


def training(advice: Advice) -> Run:
    """Twelve steps of ResNet-18, with a loader that has no workers and a loss that is logged."""
    torch.manual_seed(0)
    torch.set_num_threads(1)
    torch.backends.cudnn.deterministic = True
    model = torchvision.models.resnet18().cuda()
    optimiser = torch.optim.SGD(model.parameters(), lr=0.01)
    batches = iter(DataLoader(Noise(), batch_size=64, **advice.loader_options()))

    def step(images: Tensor, labels: Tensor) -> Tensor:
        optimiser.zero_grad()
        loss = functional.cross_entropy(model(images), labels)
        loss.backward()
        optimiser.step()
        return loss.detach()

    train = advice.wrapped(step)

    def run() -> list[float]:
        losses: list[Any] = []
        for batch in itertools.islice(batches, 12):
            advice.collect(losses, train(*advice.to_gpu(*batch)))
        return advice.collected(losses)

    return run


def fine_tuning(advice: Advice, dtype: torch.dtype) -> Run:
    """An epoch of LoRA on a small Llama, with a warm-up, mixed precision and a short last batch."""
    torch.manual_seed(0)
    config = LlamaConfig(
        hidden_size=512, intermediate_size=1408, num_hidden_layers=8, num_attention_heads=8
    )
    lora = peft.LoraConfig(r=8, lora_dropout=0.05, target_modules=["q_proj", "v_proj"])
    model = peft.get_peft_model(LlamaForCausalLM(config), lora).cuda().train()
    learnt = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimiser = torch.optim.AdamW(learnt, lr=2e-3)
    schedule = get_linear_schedule_with_warmup(optimiser, 10, 200)
    scaler = torch.amp.GradScaler(enabled=dtype == torch.float16)
    texts = torch.randint(100, 132, (45, 1)) + torch.arange(128)
    loader = DataLoader(texts, batch_size=4, shuffle=True, **advice.loader_options())

    def step(tokens: Tensor) -> Tensor:
        optimiser.zero_grad()
        with torch.autocast("cuda", dtype):
            loss = model(input_ids=tokens, labels=tokens).loss
        scaler.scale(loss).backward()
        scaler.unscale_(optimiser)
        nn.utils.clip_grad_norm_(learnt, 1.0)
        scaler.step(optimiser)
        scaler.update()
        schedule.step()
        return loss

    train = advice.wrapped(step)

    def run() -> list[float]:
        losses: list[Any] = []
        for tokens in loader:
            advice.collect(losses, train(*advice.to_gpu(tokens)))
        return advice.collected(losses)

    return run


def offloading(advice: Advice) -> Run:
    """Sixteen layers whose weights live on the host, and whose activations are saved there."""
    torch.manual_seed(0)
    width, rows, pinned = 4096, 4096, "pinned" in advice
    weights = [(torch.randn(width, width) / width**0.5).half() for _ in range(16)]
    weights = [weight.pin_memory() if pinned else weight for weight in weights]
    saved = [torch.zeros(rows, width, dtype=torch.half, pin_memory=pinned) for _ in weights]
    start = torch.randn(rows, width, dtype=torch.half).cuda()

    def run() -> list[float]:
        state = start
        for weight, out in zip(weights, saved, strict=True):
            (on_gpu,) = advice.to_gpu(weight)
            for _ in range(3):
                state = functional.layer_norm(state @ on_gpu, [width])
            if "send_back" in advice.helpers:
                lanecast.torch.send_back(state, out)
            else:
                out.copy_(state, non_blocking="defer-reads" in advice)
        torch.cuda.synchronize()
        return [float(out[-1, -1]) for out in saved]

    return run


@dataclass
class Program:
    make: Callable[[Advice], Run]
    # Those whose edits it has.
    rewrites: set[str]


COPIES = {"pinned", "drop-syncs", "defer-reads", "prefetch"}
TRAINING = COPIES | {"ready-data", "graph"}
PROGRAMS = {
    "decoding": Program(decoding, {"graph", "defer-reads"}),
    "training": Program(training, TRAINING),
    "fine-tuning": Program(partial(fine_tuning, dtype=torch.bfloat16), TRAINING),
    "fine-tuning-scaled": Program(partial(fine_tuning, dtype=torch.float16), TRAINING),
    "offloading": Program(offloading, COPIES | {"overlap"}),
    "generating": Program(generating, {"graph"}),
}
