"""Steps of real models, each built on the device that is current."""

from collections.abc import Callable
from typing import Any

import torch
import transformers
from torch import Tensor, nn

Step = Callable[[], object]
BF16 = torch.bfloat16


def model_of(kind: str, config: str, **settings: Any) -> Any:
    return getattr(transformers, kind)(getattr(transformers, config + "Config")(**settings))


def tokens(batch: int, length: int) -> Tensor:
    return torch.randint(1000, (batch, length))


def inference(model: Any, *inputs: Tensor, **named_inputs: Any) -> Step:
    model.eval()

    def step() -> object:
        with torch.inference_mode():
            return model(*inputs, **named_inputs)

    return step


def training(
    model: nn.Module, loss: Callable[[], Any], autocast: bool = False, **settings: Any
) -> Step:
    optimiser = torch.optim.AdamW(model.parameters(), **settings)

    def step() -> None:
        optimiser.zero_grad()
        with torch.autocast("cuda", BF16, enabled=autocast):
            value = loss()
        value.backward()
        optimiser.step()

    return step


def bert_large() -> Step:
    sizes = dict(
        hidden_size=1024, num_hidden_layers=24, num_attention_heads=16, intermediate_size=4096
    )
    model = model_of("BertForPreTraining", "Bert", attn_implementation="eager", **sizes)
    return inference(model, tokens(8, 512))


def gpt2_large() -> Step:
    sizes = dict(n_embd=1280, n_layer=36, n_head=20)
    model, ids = (
        model_of("GPT2LMHeadModel", "GPT2", attn_implementation="eager", **sizes),
        tokens(1, 1024),
    )

    def step() -> None:
        model.zero_grad()
        model(ids, labels=ids).loss.backward()

    return step


def llama(layers: int) -> Any:
    sizes = dict(
        hidden_size=2048, intermediate_size=8192, num_attention_heads=32, num_key_value_heads=8
    )
    return model_of("LlamaForCausalLM", "Llama", num_hidden_layers=layers, **sizes).to(BF16)


def llama_prompt() -> Step:
    return inference(llama(16), tokens(8, 2048))


def llama_one_token() -> Step:
    return inference(llama(16), tokens(4, 1))


def llama_training() -> Step:
    model, ids = llama(8), tokens(4, 2048)
    return training(model, lambda: model(ids, labels=ids).loss, fused=True)


def classifier_training(family: str, batch: int, autocast: bool) -> Step:
    model = model_of(f"{family}ForImageClassification", family)
    images, labels = torch.randn(batch, 3, 224, 224), torch.randint(2, (batch,))
    return training(model, lambda: model(images, labels=labels).loss, autocast=autocast)


def vit_training() -> Step:
    return classifier_training("ViT", 128, autocast=True)


def resnet_training() -> Step:
    return classifier_training("ResNet", 128, autocast=False)


def resnet_channels_last() -> Step:
    layout = torch.channels_last
    model = model_of("ResNetModel", "ResNet").to(torch.float16, memory_format=layout)
    return inference(model, torch.randn(256, 3, 224, 224).half().contiguous(memory_format=layout))


def convnext() -> Step:
    return inference(
        model_of("ConvNextModel", "ConvNext").to(BF16), torch.randn(128, 3, 224, 224).to(BF16)
    )


def encoder_training() -> Step:
    layer = nn.TransformerEncoderLayer(768, 12, 3072, batch_first=True)
    model, rows = nn.TransformerEncoder(layer, 6), torch.randn(32, 512, 768)
    return training(model, lambda: model(rows).square().mean(), autocast=True)


def small_perceptron() -> Step:
    layers = [part for _ in range(8) for part in (nn.Linear(256, 256), nn.ReLU())]
    model, rows = nn.Sequential(*layers), torch.randn(64, 256)
    return training(model, lambda: model(rows).square().mean())


def lstm_training() -> Step:
    model, rows = nn.LSTM(512, 1024, 2), torch.randn(200, 64, 512)
    return training(model, lambda: model(rows)[0].square().mean())


def t5_training() -> Step:
    sizes = dict(d_model=768, d_ff=3072, num_layers=12, num_heads=12, decoder_start_token_id=0)
    model, ids = model_of("T5ForConditionalGeneration", "T5", **sizes), tokens(16, 512)
    return training(model, lambda: model(ids, labels=ids).loss, autocast=True)


def whisper_encoder() -> Step:
    sizes = dict(d_model=1024, encoder_layers=24, encoder_attention_heads=16, encoder_ffn_dim=4096)
    model = model_of("WhisperModel", "Whisper", decoder_attention_heads=16, **sizes)
    return inference(model.encoder.half(), torch.randn(16, 80, 3000).half())


def qwen_with_checkpoints() -> Step:
    sizes = dict(
        hidden_size=1024, intermediate_size=3072, num_attention_heads=16, num_key_value_heads=8
    )
    model, ids = (
        model_of("Qwen3ForCausalLM", "Qwen3", num_hidden_layers=14, **sizes),
        tokens(2, 4096),
    )
    model.gradient_checkpointing_enable()
    return training(model, lambda: model(ids, labels=ids, use_cache=False).loss, autocast=True)


def swin() -> Step:
    return inference(model_of("SwinModel", "Swin").half(), torch.randn(256, 3, 224, 224).half())


def mobilenet_training() -> Step:
    return classifier_training("MobileNetV2", 256, autocast=True)


def autoencoder_training() -> Step:
    def block(convolution: nn.Module, channels: int) -> list[nn.Module]:
        return [convolution, nn.GroupNorm(32, channels), nn.SiLU()]

    parts = block(nn.Conv2d(3, 128, 3, padding=1), 128)
    for wide in (256, 512):
        parts += block(nn.Conv2d(wide // 2, wide, 3, 2, 1), wide) + block(
            nn.Conv2d(wide, wide, 3, 1, 1), wide
        )
    for wide in (256, 128):
        parts += block(nn.ConvTranspose2d(wide * 2, wide, 4, 2, 1), wide)
    model, images = nn.Sequential(*parts, nn.Conv2d(128, 3, 3, 1, 1)), torch.randn(16, 3, 256, 256)
    return training(model, lambda: nn.functional.mse_loss(model(images), images), autocast=True)


def roberta_in_fp32() -> Step:
    return inference(model_of("RobertaModel", "Roberta"), tokens(64, 384))


def distilbert_training() -> Step:
    model, ids = model_of("DistilBertForMaskedLM", "DistilBert"), tokens(32, 256)
    return training(model, lambda: model(ids, labels=ids).loss)


def neox_training() -> Step:
    sizes = dict(hidden_size=2048, intermediate_size=8192, num_attention_heads=16)
    model = model_of("GPTNeoXForCausalLM", "GPTNeoX", num_hidden_layers=12, **sizes).to(BF16)
    ids = tokens(8, 1024)
    return training(model, lambda: model(ids, labels=ids).loss)


def bart_training() -> Step:
    model, ids = model_of("BartForConditionalGeneration", "Bart"), tokens(16, 512)
    return training(
        model, lambda: model(ids, decoder_input_ids=ids, labels=ids).loss, autocast=True
    )


def gemma_prompt() -> Step:
    return inference(
        model_of("GemmaForCausalLM", "Gemma", num_hidden_layers=6).to(BF16), tokens(2, 4096)
    )


def clip_vision() -> Step:
    model = model_of("CLIPVisionModel", "CLIPVision", patch_size=16).half()
    return inference(model, torch.randn(512, 3, 224, 224).half())


def wav2vec2() -> Step:
    return inference(model_of("Wav2Vec2Model", "Wav2Vec2"), torch.randn(16, 160_000))


def regnet_training() -> Step:
    return classifier_training("RegNet", 128, autocast=True)


def segformer_training() -> Step:
    model = model_of("SegformerForSemanticSegmentation", "Segformer")
    images, labels = torch.randn(32, 3, 512, 512), torch.randint(2, (32, 512, 512))
    return training(model, lambda: model(images, labels=labels).loss)


def deberta() -> Step:
    settings = dict(num_hidden_layers=8, relative_attention=True, pos_att_type=["p2c", "c2p"])
    return inference(model_of("DebertaV2Model", "DebertaV2", **settings).half(), tokens(32, 512))


# The costs of operators were worked out on these.
STUDIED = [
    bert_large,
    gpt2_large,
    llama_prompt,
    llama_one_token,
    llama_training,
    vit_training,
    resnet_training,
    resnet_channels_last,
    convnext,
    encoder_training,
    small_perceptron,
    lstm_training,
    t5_training,
    whisper_encoder,
    qwen_with_checkpoints,
    swin,
    mobilenet_training,
    autoencoder_training,
    roberta_in_fp32,
]
# These were measured only afterwards.
UNSEEN = [
    distilbert_training,
    neox_training,
    bart_training,
    gemma_prompt,
    clip_vision,
    wav2vec2,
    regnet_training,
    segformer_training,
    deberta,
]
