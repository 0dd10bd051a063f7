"""Tries the settings that `lanecast explain` names where Lightning or Transformers owns the loop.

Usage: python owned_loops.py FOLDER

Each setting is made on top of those before it. FOLDER gets a trace of each unchanged program, and
`settings.json` with the time of a step and how far the trained weights moved.
"""

import json
import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

# Imports ask whether there is a GPU. If they ask CUDA, no forked process can use it.
os.environ["PYTORCH_NVML_BASED_CUDA_CHECK"] = "1"

import lanecast.torch
import lightning
import torch
import transformers
from lightning.pytorch.callbacks import TQDMProgressBar
from torch import Tensor, nn
from torch.profiler import ProfilerActivity, profile
from torch.utils.data import DataLoader, Dataset

BATCH, STEPS, WARM_UP_STEPS, TRACED_STEPS, WORKERS = 64, 240, 40, 2, 8
REWRITES = {
    "lightning": ["ready-data", "pinned", "defer-reads", "prefetch", "graph"],
    "transformers": ["ready-data", "pinned", "defer-reads", "drop-syncs", "graph"],
}


class Images(Dataset[dict[str, Tensor]]):  # type: ignore[misc]
    def __len__(self) -> int:
        return BATCH * STEPS

    def __getitem__(self, index: int) -> dict[str, Tensor]:
        pixels = torch.rand(3, 96, 96, generator=torch.Generator().manual_seed(index))
        return {"pixels": pixels, "labels": torch.tensor(index % 10)}


class Classifier(nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(3, 64, 4, stride=4),
            *(layer for _ in range(4) for layer in (nn.ReLU(), nn.Conv2d(64, 64, 3))),
            nn.Flatten(),
            nn.Linear(64 * 16 * 16, 10),
        )

    def forward(self, pixels: Tensor, labels: Tensor) -> dict[str, Tensor]:
        return {"loss": nn.functional.cross_entropy(self.layers(pixels), labels)}


class Watch:
    """Times the steps after the first few, or records some of them."""

    def __init__(self, trace: Path | None) -> None:
        self.trace, self.steps, self.start, self.step_us = trace, 0, 0.0, 0.0
        self.profiler = profile(
            activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA],
            with_stack=True,
            experimental_config=torch.profiler._ExperimentalConfig(enable_cuda_sync_events=True),
        )

    def end_step(self) -> None:
        self.steps += 1
        if self.steps == WARM_UP_STEPS:
            torch.cuda.synchronize()
            self.start = time.perf_counter()
            if self.trace:
                self.profiler.start()
        elif self.steps == WARM_UP_STEPS + TRACED_STEPS and self.trace:
            torch.cuda.synchronize()
            self.profiler.stop()
            self.profiler.export_chrome_trace(str(self.trace))
        elif self.steps == STEPS:
            torch.cuda.synchronize()
            self.step_us = (time.perf_counter() - self.start) * 1e6 / (STEPS - WARM_UP_STEPS)


def fit_with_lightning(model: nn.Module, made: list[str], watch: Watch) -> None:
    class Module(lightning.LightningModule):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def training_step(self, batch: dict[str, Tensor]) -> Tensor:
            loss = self.model(**batch)["loss"]
            self.log("loss", loss, prog_bar=True)
            return loss

        def on_train_batch_end(self, *_: object) -> None:
            watch.end_step()

        def configure_optimizers(self) -> torch.optim.Optimizer:
            return torch.optim.AdamW(self.parameters(), 1e-4)

    class Prefetching(Module):
        def transfer_batch_to_device(self, batch: Any, device: Any, dataloader_idx: int) -> Any:
            return lanecast.torch.prefetched(batch, device=device)[0]

    module = Prefetching() if "prefetch" in made else Module()
    if "graph" in made:
        module = torch.compile(module, mode="reduce-overhead")
    workers = WORKERS if "ready-data" in made else 0
    loader = DataLoader(Images(), BATCH, num_workers=workers, pin_memory="pinned" in made)
    bar = TQDMProgressBar(refresh_rate=50 if "defer-reads" in made else 1)
    trainer = lightning.Trainer(
        max_epochs=1, devices=1, logger=False, enable_checkpointing=False, callbacks=[bar]
    )
    trainer.fit(module, loader)


def fit_with_transformers(model: nn.Module, made: list[str], watch: Watch) -> None:
    class Watching(transformers.TrainerCallback):  # type: ignore[misc]
        def on_step_end(self, *_: object, **__: object) -> None:
            watch.end_step()

    settings: dict[str, dict[str, object]] = {
        "ready-data": {"dataloader_num_workers": WORKERS},
        "pinned": {"dataloader_pin_memory": True},
        "defer-reads": {"logging_nan_inf_filter": False},
        "drop-syncs": {"accelerator_config": {"non_blocking": True}},
        "graph": {"torch_compile": True, "torch_compile_mode": "reduce-overhead"},
    }
    given: dict[str, object] = {"dataloader_pin_memory": False}
    for rewrite in made:
        given |= settings[rewrite]
    arguments = transformers.TrainingArguments(
        per_device_train_batch_size=BATCH, num_train_epochs=1, save_strategy="no", **given
    )
    transformers.Trainer(model, arguments, train_dataset=Images(), callbacks=[Watching()]).train()


def run(owner: str, made: list[str], trace: Path | None) -> tuple[float, list[float]]:
    """Gives the time of a step, and the weights that training ends with."""
    torch.manual_seed(0)
    torch.backends.cudnn.deterministic = True
    model, watch = Classifier(), Watch(trace)
    (fit_with_lightning if owner == "lightning" else fit_with_transformers)(model, made, watch)
    return watch.step_us, nn.utils.parameters_to_vector(model.parameters()).tolist()


def in_own_process(owner: str, made: list[str], trace: Path | None = None) -> tuple[float, Tensor]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        step_us, weights = process.submit(run, owner, made, trace).result()
    return step_us, torch.tensor(weights)


def main(folder: Path) -> None:
    # A process that has started threads to compute cannot fork safely.
    torch.set_num_threads(1)
    results = []
    for owner, rewrites in REWRITES.items():
        _, plain = in_own_process(owner, [], folder / f"{owner}.json.gz")
        for taken in range(len(rewrites) + 1):
            step_us, weights = in_own_process(owner, rewrites[:taken])
            moved = (weights - plain).abs().max().item()
            results.append(
                {"owner": owner, "made": rewrites[:taken], "step_us": step_us, "moved": moved}
            )
            (folder / "settings.json").write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
