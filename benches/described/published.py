"""Compares what `describe` predicts for two models with the times that others have published.

It needs Transformers, and no GPU.
"""

import json
from pathlib import Path

import lanecast
import lanecast.torch
import torch
from steps import bert_large, gpt2_large

PUBLISHED = Path(__file__).parents[2] / "validation/data/other-gpus/models.json"
STEPS = {"bert_large-inf-512-8": bert_large, "gpt2_large-train-1024-1": gpt2_large}

for model, times in json.loads(PUBLISHED.read_text()).items():
    with torch.device("meta"):
        step = STEPS[model]()
    schedule = lanecast.torch.describe(step)
    for gpu, micros in times.items():
        print(model, gpu, f"{lanecast.simulate(schedule, profile=gpu).total_us / micros - 1:+.1%}")
