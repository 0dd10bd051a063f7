"""`pipeline` with a source or a sink."""

import itertools
import threading

import lanecast
import pytest
import torch
from lanecast.torch import _gpu, pipeline
from torch.utils.data import DataLoader, TensorDataset

pytestmark = pytest.mark.usefixtures("device")


def frames(count, failure=None, buffer=None):
    """Frame i is all i. As a camera does, it fills the same buffer each time."""
    buffer = torch.empty(64, 64) if buffer is None else buffer
    for index in range(count):
        yield buffer.fill_(index)
    if failure:
        raise failure


def corners(results):
    return [int(result[-1, -1]) for result in results]


def test_a_loader_gives_each_batchs_result_on_every_pass():
    x = torch.arange(103 * 4.0).view(103, 4)
    loader = DataLoader(TensorDataset(x, torch.arange(103)), batch_size=10)
    run = pipeline(lambda batch: {"y": batch[0] * batch[1][:, None], "all": batch[1].sum()}, loader)
    assert run.items_per_second > 0 and run.latency_us > 0 and "items a second" in str(run)
    for _ in range(2):
        results = list(run(loader))
        assert torch.equal(
            torch.cat([each["y"] for each in results]), x * torch.arange(103)[:, None]
        )
        assert sum(each["all"] for each in results) == 102 * 103 // 2


@pytest.mark.parametrize("is_pinned", [False, True])
def test_what_sampling_took_from_an_iterator_is_not_lost(is_pinned):
    like = torch.empty(64, 64)
    source = frames(100, buffer=_gpu.current().pinned(like.shape, like) if is_pinned else like)
    run, results = pipeline(torch.neg, source), []
    assert run(source, sink=results.append) is None
    assert corners(results) == [-index for index in range(100)]
    assert corners(run(frames(3))) == [0, -1, -2] and not list(run(source))


def test_items_may_differ_in_shape_and_the_function_may_keep_its_buffer(device):
    kept = torch.empty(50, device=device)
    items = [torch.full((length,), length * 1.0) for length in range(1, 50)]
    run = pipeline(lambda x: torch.mul(x, 2, out=kept[: len(x)]), iter(items))
    assert all(torch.equal(y, 2 * x) for x, y in zip(items, list(run(items)), strict=True))


def test_an_endless_source_is_read_only_a_few_items_ahead():
    read, threads = itertools.count(), threading.active_count()
    run = pipeline(torch.neg, frames(3))
    results = run(torch.full((1, 1), next(read)) for _ in itertools.count())
    assert corners(itertools.islice(results, 50)) == [-index for index in range(50)]
    assert torch.is_grad_enabled()
    results.close()
    assert next(read) <= 50 + 2 * run.plan.buffers and threading.active_count() == threads


def test_a_result_comes_while_the_source_waits_for_it():
    answered = threading.Semaphore(1)

    def steered():
        for frame in frames(5):
            assert answered.acquire(timeout=60)
            yield frame

    run = pipeline(torch.neg, frames(3))
    run(steered(), sink=lambda result: answered.release())


def test_a_source_that_fails_halfway_is_named_after_the_results_before():
    run, results = pipeline(torch.neg, frames(3)), []
    with pytest.raises(lanecast.InputError, match="failed after 7 items.*unplugged") as raised:
        run(frames(7, OSError("unplugged")), sink=results.append)
    assert len(results) == 7 and isinstance(raised.value.__cause__, OSError)


def test_a_loader_runs_on_the_callers_thread_and_may_refill_its_batch_or_fail():
    batch, threads, results = _gpu.current().pinned((64, 64), torch.empty(0)), set(), []

    def collate(indices):
        threads.add(threading.current_thread())
        return batch.fill_(60 // indices[0])

    run = pipeline(torch.neg, DataLoader([1, 2], collate_fn=collate))
    with pytest.raises(lanecast.InputError, match="failed after 6 items.*ZeroDivisionError"):
        run(DataLoader([1, 2, 3, 4, 5, 6, 0], collate_fn=collate), sink=results.append)
    assert corners(results) == [-60, -30, -20, -15, -12, -10]
    assert threads == {threading.current_thread()}


def test_tensors_can_go_to_a_sink_chunk_by_chunk():
    x, results = torch.arange(1003 * 8.0).view(-1, 8), []
    run = pipeline(torch.add, x, other=x, chunks=10, sampling_seconds=0)
    run(x, other=-2 * x, sink=results.append)
    assert len(results) == 10 and torch.equal(torch.cat(results), -x)


def test_mistakes_are_named():
    for message, attempt in {
        "has no items": lambda: pipeline(torch.neg, iter([])),
        "in its item 2: give a dense tensor": lambda: pipeline(
            torch.neg, iter([torch.ones(1), "text"])
        ),
        "do not apply": lambda: pipeline(torch.sum, frames(3), outputs="sum"),
    }.items():
        with pytest.raises(lanecast.InputError, match=message):
            attempt()
