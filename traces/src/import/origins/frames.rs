//! Tells the user's own Python functions from those of libraries.
//!
//! The profilers cut the search path off each file's name, so only its first part can tell.

/// Packages, and modules of the standard library, that stand between programs and CUDA.
const LIBRARIES: &str = "_collections_abc _weakrefset abc accelerate apex argparse asyncio bitsandbytes \
    bdb click codecs collections concurrent contextlib copy cProfile cupy dataclasses datasets deepspeed \
    diffusers einops enum fairscale fbgemm_gpu flash_attn flax functools functorch genericpath hydra importlib \
    inspect ipykernel IPython jax json lightning lightning_fabric lightning_utilities logging \
    megatron multiprocessing numba numpy optax os pandas pathlib peft pickle PIL pluggy posixpath \
    profiler pytorch_lightning _pytest queue random ray re runpy safetensors scipy selectors sglang socket \
    subprocess sympy tempfile threading timeit timm tokenizers torch torchao torchaudio torchmetrics torchrec \
    torchvision tornado tqdm traceback traitlets transformer_engine transformers triton trl typing \
    unittest vllm warnings weakref xformers";

pub(super) struct Frame<'n> {
    pub(super) function: &'n str,
    file: &'n str,
    line: &'n str,
}

impl<'n> Frame<'n> {
    /// PyTorch writes `train.py(12): step`, and JAX `$train.py:12 step`. Built-in functions have no file.
    pub(super) fn parse(name: &'n str) -> Option<Self> {
        let ((file, line), function) = match name.strip_prefix('$') {
            Some(name) => name
                .rsplit_once(' ')
                .and_then(|(place, function)| Some((place.rsplit_once(':')?, function)))?,
            None => name
                .rsplit_once("): ")
                .and_then(|(place, function)| Some((place.rsplit_once('(')?, function)))?,
        };
        Some(Self { function, file, line })
    }

    /// Its file and line, without the folders of an absolute path.
    pub(super) fn place(&self) -> String {
        let is_absolute =
            self.file.starts_with(['/', '\\', '~']) || self.file.get(1..2) == Some(":");
        let name = self.file.rsplit(['/', '\\']).next().filter(|_| is_absolute);
        format!("{}:{}", name.unwrap_or(self.file), self.line)
    }

    pub(super) fn is_users(&self) -> bool {
        let top = self.file.split(['/', '\\']).next().unwrap_or_default();
        let module = top.strip_suffix(".py").unwrap_or(top);
        let is_installed = ["site-packages", "dist-packages", "/lib/python", "torchinductor_"]
            .iter()
            .any(|folder| self.file.contains(folder));
        // Such as `<frozen abc>`. A notebook's cells are the user's.
        let is_generated = self.file.starts_with('<') && !self.file.starts_with("<ipython");
        !is_installed
            && !is_generated
            && !LIBRARIES.split_whitespace().any(|library| library == module)
    }
}
