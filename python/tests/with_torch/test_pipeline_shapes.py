"""`pipeline` with several inputs and outputs, of every kind."""

import collections
import dataclasses

import lanecast
import numpy
import pytest
import torch
from lanecast.torch import pipeline

ROWS = 1003
QUICK = {"chunks": 7, "sampling_seconds": 0}

pytestmark = pytest.mark.usefixtures("device")


@pytest.fixture
def x():
    return torch.randint(100, (ROWS, 16), generator=torch.Generator().manual_seed(1))


def assert_same(actual, expected):
    assert type(actual) is type(expected)
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)


@dataclasses.dataclass(frozen=True)
class Scores:
    best: torch.Tensor
    note: str | None = None


class Encoding(collections.UserDict):
    """As a tokeniser of Transformers gives."""


Pair = collections.namedtuple("Pair", "first second")


def test_arguments_and_results_may_be_nested(x):
    def function(pair, *, batch, scale):
        assert type(pair) is Pair and type(batch) is Encoding
        total = (pair.first * batch["mask"] + pair.second[:, None]) * scale
        return {"total": total, "more": [total.max(1), Scores(total.argmax(1), "kept"), None]}

    def arguments(rows, scale):
        return [Pair(x[:rows], x[:rows, 3])], {
            "scale": scale,
            "batch": Encoding(mask=x[:rows] > 50),
        }

    args, kwargs = arguments(ROWS, 2)
    run = pipeline(function, *args, **kwargs, **QUICK)
    for rows, scale in [(ROWS, 2), (300, 5), (1, 3)]:
        args, kwargs = arguments(rows, scale)
        actual, expected = run(*args, **dict(reversed(kwargs.items()))), function(*args, **kwargs)
        assert_same(actual["total"], expected["total"])
        assert_same(actual["more"][0], expected["more"][0])
        assert_same(actual["more"][1].best, expected["more"][1].best)
        assert (actual["more"][1].note, actual["more"][2]) == ("kept", None)


def test_numpy_arrays_are_cut_too(x, tmp_path):
    numpy.save(tmp_path / "x.npy", x.numpy())
    mapped = numpy.load(tmp_path / "x.npy", mmap_mode="r")
    run = pipeline(torch.add, x, mapped, **QUICK)
    assert_same(run(x, mapped), 2 * x)
    assert_same(run(x, mapped[::-1]), x + x.flip(0))


def every_kind(x):
    return {
        "rows": x + 1,
        "tenths": x[::10],
        "large": x[x[:, 0] > 70],
        "bins": torch.bincount(x.flatten(), minlength=100),
        "range": (x.min(), x.max()),
        "bits": x[:, 0].max() * 0 + (1 << x[:, 0] % 50).unique().sum(),
    }


KINDS = {
    "tenths": "joined",
    "large": "joined",
    "bins": "sum",
    "range": ("min", "max"),
    "bits": torch.bitwise_or,
}


@pytest.mark.parametrize("order", ["depth", "stages", "skewed"])
def test_outputs_may_be_decimated_selected_or_reduced(order, x):
    run = pipeline(every_kind, x, outputs=KINDS, align=10, order=order, streams=2, **QUICK)
    # The second gives far more rows than the first led to expect.
    for data in (x, x.clamp(min=80), x[:991], x[:5] * 0):
        assert_same(run(data), every_kind(data))


def test_outputs_may_stay_on_the_gpu(x, device):
    kept = {"rows": True, "large": True, "bins": True}
    result = pipeline(every_kind, x, outputs=KINDS, align=10, on_gpu=kept, **QUICK)(x)
    assert [result[name].device.type for name in [*kept, "tenths"]] == [device] * 3 + ["cpu"]
    torch.testing.assert_close(result, every_kind(x), check_device=False)


def test_no_rows_add_up_to_what_the_function_says(x):
    run = pipeline(lambda x: (x.sum(0), x[::2]), x, outputs=("sum", "joined"), align=2, **QUICK)
    assert_same(run(x[:0]), (torch.zeros(16, dtype=torch.int64), x[:0]))


def test_narrow_numbers_are_summed_as_an_uncut_run_sums_them():
    ones = torch.ones(1024, 1, dtype=torch.bfloat16)
    assert pipeline(torch.sum, ones, outputs="sum", chunks=1024, sampling_seconds=0)(ones) == 1024


def test_several_outputs_can_be_given(x):
    run, out = (
        pipeline(lambda x: {"a": -x, "b": x.sum(1)}, x, **QUICK),
        {"b": x[:, 0] * 0, "a": x * 0},
    )
    assert run(x, out=out) is out
    assert_same(out, {"a": -x, "b": x.sum(1)})


@pytest.mark.parametrize(
    ("function", "outputs", "message"),
    [
        (lambda x: x[::10], "joined", "needs `align`"),
        (lambda x: x.sum(0), "joined", "has the shape"),
        (lambda x: x.float().mean(0), "sum", "is off that of an uncut run"),
        (lambda x: (x.float() > 50).sum(), "max", "differ from those of an uncut run"),
        (lambda x: (x, x.cumsum(0)), "rows", r"the result\[1\] changed"),
    ],
)
def test_a_wrong_way_to_put_results_together_is_found(function, outputs, message, x):
    with pytest.raises(lanecast.CheckError, match=message):
        pipeline(function, x, outputs=outputs, **QUICK)(x)


def test_mistakes_are_named(x):
    run = pipeline(lambda a, b, both=False: (a, b) if both else a + b, x, b=x, **QUICK)
    for message, attempt in {
        "unequal rows: argument 1 has 1003, and b has 9": lambda: run(x, b=x[:9]),
        r"argument 1\['v'\] has 5": lambda: pipeline(len, {"u": x, "v": x[:5]}),
        "for another job": lambda: run(x, x),
        "b: give a tensor on the host, with rows of": lambda: run(x, b=x[:, :3]),
        "and now": lambda: run(x, b=x, both=True),
        r"outputs: there is no result\['bin'\]": lambda: pipeline(
            every_kind, x, outputs={"bin": "sum"}
        ),
        "not 'mean'": lambda: pipeline(torch.neg, x, outputs="mean"),
        "align: ": lambda: pipeline(torch.neg, x, align=0),
        "by position": lambda: pipeline(torch.neg, x, memory=x),
    }.items():
        with pytest.raises(lanecast.InputError, match=message):
            attempt()
