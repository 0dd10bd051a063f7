"""Programs of the kinds that people profile. The profiler's costs are never fitted to them."""

import time
from collections.abc import Callable

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from transformers import (
    BertConfig,
    BertModel,
    Qwen2Config,
    Qwen2ForCausalLM,
    T5Config,
    T5ForConditionalGeneration,
    ViTConfig,
    ViTModel,
)

Program = Callable[[], object]


def tokens(batch: int, length: int) -> torch.Tensor:
    return torch.randint(1000, (batch, length), device="cuda")


def training(model: nn.Module, loss: Callable[[], torch.Tensor], steps: int) -> Program:
    optimiser = torch.optim.AdamW(model.parameters())

    def run() -> None:
        for _ in range(steps):
            optimiser.zero_grad()
            loss().backward()
            optimiser.step()

    return run


def inference(call: Program, turns: int) -> Program:
    def run() -> None:
        with torch.no_grad():
            for _ in range(turns):
                call()

    return run


def bert_inference() -> Program:
    model = BertModel(BertConfig(num_hidden_layers=6)).cuda().eval()
    text = tokens(1, 32)
    return inference(lambda: model(text), 4)


def qwen_decoding() -> Program:
    config = Qwen2Config(
        vocab_size=4096,
        hidden_size=512,
        intermediate_size=1024,
        num_hidden_layers=4,
        num_attention_heads=8,
        num_key_value_heads=4,
    )
    model, prompt = Qwen2ForCausalLM(config).cuda().eval(), tokens(1, 16)
    return lambda: model.generate(prompt, min_new_tokens=8, max_new_tokens=8, pad_token_id=0)


def mlp_training() -> Program:
    layers = [layer for _ in range(8) for layer in (nn.Linear(256, 256), nn.GELU())]
    model, batch = nn.Sequential(*layers).cuda(), torch.randn(64, 256, device="cuda")
    return training(model, lambda: model(batch).square().mean(), 8)


def conjugate_gradients() -> Program:
    matrix = torch.diag(torch.linspace(1, 1000, 1024, device="cuda"))

    def run() -> None:
        residual = direction = torch.ones(1024, device="cuda")
        for _ in range(100):
            norm, product = residual @ residual, matrix @ direction
            residual = residual - norm / (direction @ product) * product
            direction = residual + (residual @ residual) / norm * direction
            norm.item()

    return run


def slow_input() -> Program:
    """Most of its time goes in waiting for data, which the profiler does not make longer."""
    model, batch = nn.Linear(4096, 4096).cuda(), torch.randn(512, 4096, pin_memory=True)

    def loss() -> torch.Tensor:
        time.sleep(0.005)
        return model(batch.cuda(non_blocking=True)).square().mean()

    return training(model, loss, 6)


def wide_transformer() -> Program:
    layer = nn.TransformerEncoderLayer(1024, 16, 4096, batch_first=True)
    model = nn.TransformerEncoder(layer, 4).cuda().bfloat16()
    batch = torch.randn(32, 1024, 1024, device="cuda", dtype=torch.bfloat16)
    return training(model, lambda: model(batch).square().mean(), 2)


def spectra() -> Program:
    signals = torch.randn(8, 4096, 4096, pin_memory=True)
    return lambda: [torch.fft.rfft2(one.cuda(non_blocking=True)).abs().max() for one in signals]


def t5_training() -> Program:
    config = T5Config(vocab_size=4096, d_model=256, num_layers=3, decoder_start_token_id=0)
    model, text = T5ForConditionalGeneration(config).cuda(), tokens(4, 32)
    return training(model, lambda: model(text, labels=text).loss, 2)


def vit_inference() -> Program:
    model = ViTModel(ViTConfig(num_hidden_layers=8)).cuda().half().eval()
    image = torch.randn(1, 3, 224, 224, device="cuda").half()
    return inference(lambda: model(image), 4)


def lstm_sampling() -> Program:
    cell, table = nn.LSTMCell(256, 256).cuda(), nn.Embedding(256, 256).cuda()

    def sample() -> None:
        token, state = tokens(1, 1)[0] % 256, None
        for _ in range(100):
            state = cell(table(token), state)
            token = state[0].softmax(-1).multinomial(1)[0]

    return inference(sample, 1)


def k_means() -> Program:
    points = torch.randn(4096, 16, device="cuda")

    def run() -> None:
        centres = points[:32]
        for _ in range(40):
            nearest = torch.cdist(points, centres).argmin(1)
            sums = torch.zeros_like(centres).index_add_(0, nearest, points)
            centres = sums / nearest.bincount(minlength=32).clamp(min=1)[:, None]

    return run


def convolutions(width: int) -> nn.Module:
    def block(inputs: int) -> list[nn.Module]:
        return [nn.Conv2d(inputs, width, 3, padding=1), nn.BatchNorm2d(width), nn.ReLU()]

    return nn.Sequential(*block(3), *block(width), *block(width), *block(width)).cuda()


def loader_training() -> Program:
    model, images = convolutions(32), TensorDataset(torch.randn(512, 3, 32, 32))
    optimiser = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)

    def run() -> None:
        for (batch,) in DataLoader(images, batch_size=64, shuffle=True):
            optimiser.zero_grad()
            model(batch.cuda()).mean().backward()
            optimiser.step()

    return run


def graph_decoding() -> Program:
    layer = nn.TransformerEncoderLayer(512, 8, 2048, batch_first=True)
    model, state = nn.TransformerEncoder(layer, 12).cuda().eval(), torch.randn(1, 8, 512).cuda()
    step, graph = inference(lambda: state.copy_(model(state)), 1), torch.cuda.CUDAGraph()
    step()
    with torch.cuda.graph(graph):
        step()
    return lambda: [(graph.replay(), state[0, 0, 0].item()) for _ in range(20)]


def large_convolutions() -> Program:
    model, batch = convolutions(128), torch.randn(64, 3, 128, 128, device="cuda")
    return training(model, lambda: model(batch).mean(), 2)


def streamed_products() -> Program:
    blocks, results = (torch.randn(12, 4096, 4096, pin_memory=True) for _ in range(2))
    streams = [torch.cuda.Stream() for _ in range(3)]

    def run() -> None:
        for index, (block, result) in enumerate(zip(blocks, results)):
            with torch.cuda.stream(streams[index % len(streams)]):
                matrix = block.cuda(non_blocking=True)
                result.copy_(matrix @ matrix, non_blocking=True)

    return run


def spectral_solver() -> Program:
    field = torch.randn(384, 384, 384, device="cuda")
    decay = torch.rand(384, 384, 193, device="cuda")
    return inference(lambda: field.copy_(torch.fft.irfftn(torch.fft.rfftn(field) * decay)), 10)


def large_decoding() -> Program:
    """Each step reads 6 GB of weights for a few tokens."""
    with torch.device("cuda"):
        layer = nn.TransformerEncoderLayer(4096, 32, 16384, batch_first=True, dtype=torch.bfloat16)
        state = torch.randn(4, 1, 4096, dtype=torch.bfloat16)
    model, graph = nn.TransformerEncoder(layer, 16).eval(), torch.cuda.CUDAGraph()
    step = inference(lambda: state.copy_(model(state)), 1)
    step()
    with torch.cuda.graph(graph):
        step()
    return lambda: [graph.replay() for _ in range(8)]


def long_attention() -> Program:
    heads = torch.randn(3, 2, 16, 16384, 128, device="cuda", dtype=torch.bfloat16)
    return inference(lambda: nn.functional.scaled_dot_product_attention(*heads, is_causal=True), 6)


def retrieval() -> Program:
    table = torch.randn(4_000_000, 128, device="cuda")
    bags = torch.randint(len(table), (500_000, 32), device="cuda")

    def rank() -> None:
        nn.functional.embedding_bag(bags, table).flatten().sort()

    return inference(rank, 4)


def compiled_blocks() -> Program:
    def block() -> list[nn.Module]:
        return [nn.LayerNorm(512), nn.Linear(512, 2048), nn.GELU(), nn.Linear(2048, 512)]

    model = torch.compile(nn.Sequential(*block(), *block()).cuda().bfloat16())
    batch = torch.randn(500_000, 512, device="cuda", dtype=torch.bfloat16)
    return inference(lambda: model(batch), 4)


PROGRAMS: dict[str, tuple[Callable[[], Program], list[str]]] = {
    "bert-inference": (bert_inference, ["plain", "stack"]),
    "qwen-decoding": (qwen_decoding, ["plain", "cuda", "stack"]),
    "mlp-training": (mlp_training, ["plain", "shapes"]),
    "conjugate-gradients": (conjugate_gradients, ["plain"]),
    "slow-input": (slow_input, ["plain"]),
    "wide-transformer": (wide_transformer, ["plain", "shapes"]),
    "spectra": (spectra, ["plain"]),
    "t5-training": (t5_training, ["plain", "cuda"]),
    "vit-inference": (vit_inference, ["plain", "stack"]),
    "lstm-sampling": (lstm_sampling, ["plain"]),
    "k-means": (k_means, ["plain", "memory"]),
    "loader-training": (loader_training, ["plain"]),
    "graph-decoding": (graph_decoding, ["plain"]),
    "large-convolutions": (large_convolutions, ["plain"]),
    "streamed-products": (streamed_products, ["plain"]),
    "spectral-solver": (spectral_solver, ["plain"]),
    "large-decoding": (large_decoding, ["plain"]),
    "long-attention": (long_attention, ["plain"]),
    "retrieval": (retrieval, ["plain"]),
    "compiled-blocks": (compiled_blocks, ["plain"]),
}
