"""Writes the samples as a layer file, and has the library plan it."""

from typing import Any

import torch

from lanecast import results
from lanecast._call import reply
from lanecast._values import Document
from lanecast.torch import _machine
from lanecast.torch._gpu import Gpu
from lanecast.torch._offload.grouping import Group
from lanecast.torch._offload.packs import Pack
from lanecast.torch._offload.ring import Arrangement
from lanecast.torch._offload.timing import Stretch, Timings

# Work between two blocks is a layer of its own from this share of a pass. Less joins the next one.
NOTABLE_SHARE = 0.002
PRECISIONS = {torch.float64: "fp64", torch.float32: "fp32", torch.float16: "fp16"}


class Planner:
    def __init__(
        self, timings: Timings, packs: list[Pack], gpu: Gpu, cap: int, profile: Document | None
    ) -> None:
        self.cap = cap
        stretches = joined(timings.stretches)
        # The blocks that the example runs, and then those that it skips.
        self.usual = [stretch.pack for stretch in stretches if stretch.pack]
        skipped = [pack for pack in packs if pack not in self.usual]
        self.numbered = [*(stretch.pack for stretch in stretches), *skipped]
        groups = [pack.group if pack else None for pack in self.numbered]
        layers = identities_of(groups)
        for layer, stretch in zip(layers, stretches):
            layer["time"] = _machine.in_words(stretch.lap.gpu)
            layer["issue_time"] = _machine.in_words(stretch.lap.host)
            layer["waits"] = stretch.lap.has_waited
        for layer in layers[len(stretches) :]:
            layer["skipped"] = True
        self.file: dict[str, Any] = {
            "version": 1,
            "recorded_on": gpu.model,
            "precision": precision_of(packs),
            "copy_issue_time": _machine.in_words(timings.copy_issue),
            "layers": layers,
        }
        self.machine: dict[str, Any] = {"profile": profile}
        if profile is None:
            own = {"gpu.model": gpu.model, "gpu.memory": gpu.memory}
            self.machine = {
                "profile": _machine.default_for(gpu) or _machine.built_in_for(gpu),
                "set": own | _machine.input_link(timings.link_bytes_per_second) if packs else own,
                "keep_kernel_times": True,
            }

    def layers(self, activations: int) -> dict[str, Any]:
        return self.file | {"activations": activations}

    def plan(self, activations: int) -> results.Offloading:
        layers = self.layers(activations)
        return results.Offloading(
            *reply("offload", layers=layers, device_memory=self.cap, **self.machine)
        )

    def arrangement_of(self, plan: results.Placement) -> Arrangement:
        resident = frozenset(filter(None, (self.numbered[number] for number in plan.resident)))
        return Arrangement(resident, plan.buffers, plan.buffer_bytes)


def identities_of(groups: list[Group | None]) -> list[dict[str, Any]]:
    """The name and the weights of a layer for each. None is work between blocks."""
    layers: list[dict[str, Any]] = []
    numbers: dict[Group, int] = {}
    for number, group in enumerate(groups):
        if group is None:
            layers.append({"name": "between blocks", "weights": 0})
        elif group in numbers:
            layers.append({"name": group.name, "same_weights_as": numbers[group]})
        else:
            numbers[group] = number
            layers.append({"name": group.name, "weights": group.size})
    return layers


def joined(stretches: list[Stretch]) -> list[Stretch]:
    """They start and end with work outside the blocks, which also lies between each two."""
    least = NOTABLE_SHARE * sum(max(each.lap.gpu, each.lap.host) for each in stretches)
    layers = []
    for between, block in zip(stretches[::2], stretches[1::2]):
        lap = between.lap
        if lap.has_waited or max(lap.gpu, lap.host) > least:
            layers += [between, block]
        else:
            on_gpu, on_host = lap.gpu + block.lap.gpu, lap.host + block.lap.host
            layers.append(Stretch(block.pack, block.lap._replace(gpu=on_gpu, host=on_host)))
    return [*layers, stretches[-1]]


def precision_of(packs: list[Pack]) -> str:
    weights = [weight for pack in packs for weight in pack.weights]
    dtype = max(weights, key=lambda weight: weight.size).host.dtype if weights else torch.bfloat16
    if torch.is_autocast_enabled():
        dtype = torch.get_autocast_dtype("cuda")
    if dtype == torch.float32 and torch.backends.cuda.matmul.fp32_precision == "tf32":
        return "tf32"
    return PRECISIONS.get(dtype, "bf16")
