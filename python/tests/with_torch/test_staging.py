import pytest
import torch
from lanecast.torch._chunks.staging import LEAST_SHARED_BYTES, Stager


@pytest.mark.parametrize("offset", [0, 1, 15])
@pytest.mark.parametrize("extra", [0, 7, 200_003])
def test_every_byte_arrives_and_no_other_changes(offset, extra):
    size = LEAST_SHARED_BYTES + extra
    source = torch.randint(1, 256, (size + 3,), dtype=torch.uint8)[3:]
    room = torch.zeros(size + 32, dtype=torch.uint8)
    Stager().copy(room[offset : offset + size], source)
    assert torch.equal(room[offset : offset + size], source)
    assert room.count_nonzero() == size


@pytest.mark.parametrize(
    "view",
    [
        torch.conj,
        lambda x: x.conj().imag,
        lambda x: x[::2],
        lambda x: x.transpose(0, 1),
        lambda x: x[:1].expand_as(x),
        lambda x: x.contiguous(memory_format=torch.channels_last),
    ],
)
def test_a_view_arrives_with_its_values_and_not_its_bytes(view):
    source = view(torch.randn(64, 64, 16, 16, dtype=torch.complex64))
    target = torch.empty(source.shape, dtype=source.dtype)
    assert torch.equal(Stager().copy(target, source), source)


def test_autograd_notices_that_the_target_has_changed():
    target = torch.ones(LEAST_SHARED_BYTES)
    loss = (torch.ones_like(target, requires_grad=True) * target).sum()
    Stager().copy(target, torch.zeros_like(target))
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
