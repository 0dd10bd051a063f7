"""`prefetched`, `send_back` and `copied_together` give what the plain copies give."""

import lanecast
import pytest
import torch
from fake_gpu import FakeGpu, RaceCheck
from lanecast.torch import _gpu, copied_together, prefetched, send_back


@pytest.mark.parametrize("non_blocking", [False, True])
def test_a_source_may_be_refilled_at_once_unless_the_copy_is_told_not_to_block(non_blocking, gpu):
    staging, batches = gpu.pin(torch.zeros(4)), torch.arange(12.0).view(3, 4)
    with RaceCheck(gpu) as check:
        doubled = [
            prefetched(staging.copy_(row), non_blocking=non_blocking)[0] * 2 for row in batches
        ]
        gpu.synchronize()
    assert torch.equal(torch.stack(doubled), batches * 2)
    assert set(check.faults) == ({"a race"} if non_blocking else set())


def test_a_copy_does_not_wait_for_the_kernels_of_the_step_before(gpu):
    source = gpu.pin(torch.ones(4))
    with RaceCheck(gpu):
        prefetched(source)[0].sin()
        prefetched(source)
    # The caller's stream has made a clone, a sine and a clone.
    assert gpu.host.clock[gpu.callers] == 1 and gpu.callers.clock[gpu.callers] == 3


def test_a_cache_goes_back_and_forth_and_a_result_may_change_at_once(gpu):
    cache = gpu.pin(torch.zeros(2, 4))
    with RaceCheck(gpu) as check:
        for layer in (0, 0, 1, 0, 1, 1, 1):
            (state,) = prefetched(cache[layer], non_blocking=True)
            send_back(state.add_(1), cache[layer])
            state.mul_(-1)
        gpu.synchronize()
    assert cache[:, 0].tolist() == [3, 4] and not check.faults


def test_the_copies_follow_the_current_gpu(monkeypatch):
    for gpu in (FakeGpu(), FakeGpu()):
        monkeypatch.setattr(_gpu, "current", lambda gpu=gpu: gpu)
        with RaceCheck(gpu):
            prefetched(gpu.pin(torch.ones(4)))
        assert sum(stream.clock[stream] > 0 for stream in gpu.streams) == 2


def test_a_batch_keeps_its_form(gpu):
    batch = {"ids": gpu.pin(torch.arange(3)), "names": ["a", "b"]}
    moved, count = prefetched(batch, 7)
    assert moved["names"] == ["a", "b"] and count == 7
    assert gpu.holds(moved["ids"]) and torch.equal(moved["ids"], batch["ids"])


def test_tensors_that_are_copied_together_keep_their_types_and_shapes():
    device = "cuda" if torch.cuda.is_available() else "cpu:0"
    tensors = [
        torch.tensor([1001]),
        torch.ones(2, 3).bfloat16(),
        torch.tensor(7),
        torch.empty(0, 2),
    ]
    tensors += [torch.arange(6.0).view(2, 3).T, torch.tensor([True])]
    for moved, tensor in zip(copied_together(tensors, device), tensors, strict=True):
        assert moved is not tensor
        torch.testing.assert_close(moved, tensor.to(device), rtol=0, atol=0)


def test_mistakes_are_named():
    for message, attempt in {
        "device: give a GPU": lambda: prefetched(torch.ones(1), device="meta"),
        "send_back: give": lambda: send_back(torch.ones(1), [0]),
        "item 1 is not": lambda: copied_together([torch.ones(1), 2], "cpu"),
    }.items():
        with pytest.raises(lanecast.InputError, match=message):
            attempt()
