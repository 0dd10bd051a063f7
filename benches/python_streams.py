"""Holds the rate and the latency that `lanecast.torch.pipeline` promises for a source, on a GPU.

python benches/python_streams.py
"""

import json
import statistics
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
import torchvision
from lanecast.torch import pipeline
from torch import Tensor
from torch.utils.data import DataLoader, TensorDataset

Function = Callable[[Any], Tensor]
ROUNDS = 3
PACED_ITEMS = 20
# Such a pause lets each item through before the next comes.
PAUSE_SECONDS = 0.03


class Clip:
    """Frames that are at hand, as those of a camera's ring of buffers are."""

    def __init__(self, frames: Tensor, count: int) -> None:
        self.frames, self.count = frames, count

    def __iter__(self) -> Iterator[Tensor]:
        return (self.frames[index % len(self.frames)] for index in range(self.count))


def blurred(frame: Tensor) -> Tensor:
    planes = frame.permute(2, 0, 1).float()
    return torch.nn.functional.avg_pool2d(planes, 9, 1, 4).mean(0).byte()


def plain(function: Function, source: Iterable[Any]) -> Iterator[Tensor]:
    for item in source:
        yield function(
            item.cuda() if isinstance(item, Tensor) else [each.cuda() for each in item]
        ).cpu()


def rate(results: Iterator[Tensor]) -> float:
    """From the first result on, which waits for a loader's workers to start."""
    marks = [time.perf_counter() for _ in results]
    return (len(marks) - 1) / (marks[-1] - marks[0])


def latency_us(run: Callable[[Iterable[Any]], Iterator[Tensor]], item: Any) -> float:
    given: list[float] = []

    def paced() -> Iterator[Any]:
        for _ in range(PACED_ITEMS):
            time.sleep(PAUSE_SECONDS)
            given.append(time.perf_counter())
            yield item

    taken = [time.perf_counter() for _ in run(paced())]
    return 1e6 * statistics.median(end - start for start, end in zip(given, taken))


def score(name: str, function: Function, source: Any) -> dict[str, object]:
    run = pipeline(function, source)
    assert all(map(torch.equal, run(source), plain(function, source)))
    return {
        "job": name,
        "predicted_per_second": round(run.items_per_second),
        "measured_per_second": round(statistics.median(rate(run(source)) for _ in range(ROUNDS))),
        "plain_per_second": round(rate(plain(function, source))),
        "promised_latency_us": round(run.latency_us),
        "measured_latency_us": round(latency_us(run, next(iter(source)))),
    }


def main() -> None:
    frames = torch.randint(256, (29, 1080, 1920, 3), dtype=torch.uint8)
    images = TensorDataset(torch.randint(256, (4096, 3, 224, 224), dtype=torch.uint8))
    model = torchvision.models.resnet18().cuda().eval()

    def classified(batch: list[Tensor]) -> Tensor:
        scores: Tensor = model(batch[0] / 255)
        return scores

    jobs: list[tuple[str, Function, Iterable[Any]]] = [
        ("frames", blurred, Clip(frames, 600)),
        ("pinned frames", blurred, Clip(frames.pin_memory(), 600)),
        ("loader", classified, DataLoader(images, batch_size=64)),
        ("loader with workers", classified, DataLoader(images, batch_size=64, num_workers=4)),
    ]
    with torch.no_grad():
        for job in jobs:
            print(json.dumps(score(*job)), flush=True)


if __name__ == "__main__":
    main()
