//! Tells the user's own Python functions from those of libraries.
//!
//! The profilers cut the search path off each file's name, so only its first part can tell.

/// The frameworks, the standard library and what starts programs. An operator says more than these.
const PLUMBING: &str = "_collections_abc _weakrefset abc argparse asyncio bdb click codecs collections \
    concurrent contextlib copy cProfile dataclasses enum functools genericpath hydra importlib inspect \
    ipykernel IPython jax json lanecast lightning_utilities logging multiprocessing os pathlib pickle \
    pluggy posixpath profiler _pytest queue random re runpy selectors socket subprocess sympy tempfile \
    threading timeit torch tornado traceback traitlets typing unittest warnings weakref";
/// Packages that programs call, and that do work of their own.
const LIBRARIES: &str = "accelerate apex bitsandbytes cupy datasets deepspeed diffusers einops fairscale \
    fbgemm_gpu flash_attn flax functorch lightning lightning_fabric megatron numba numpy optax pandas \
    peft PIL pytorch_lightning ray safetensors scipy sglang timm tokenizers torchao torchaudio \
    torchmetrics torchrec torchvision tqdm transformer_engine transformers triton trl vllm xformers";

/// Whose code a function is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Owner {
    User,
    Library,
    Plumbing,
}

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

    pub(super) fn owner(&self) -> Owner {
        let is_among = |list: &str| list.split_whitespace().any(|name| name == self.package());
        let is_installed = self.installed_as().is_some();
        // Such as `<frozen abc>`. A notebook's cells are the user's.
        let is_generated = self.file.starts_with('<') && !self.file.starts_with("<ipython");
        let is_pythons = !is_installed && self.file.contains("/lib/python");
        if is_among(PLUMBING) || is_generated || is_pythons || self.file.contains("torchinductor_")
        {
            Owner::Plumbing
        } else if is_installed || is_among(LIBRARIES) {
            Owner::Library
        } else {
            Owner::User
        }
    }

    pub(super) fn package(&self) -> &'n str {
        let top =
            self.installed_as().unwrap_or(self.file).split(['/', '\\']).next().unwrap_or_default();
        top.strip_suffix(".py").unwrap_or(top)
    }

    /// The file's path within the folder of installed packages, if it is there.
    fn installed_as(&self) -> Option<&'n str> {
        let within = ["site-packages", "dist-packages"]
            .iter()
            .find_map(|folder| self.file.rsplit_once(folder));
        Some(within?.1.trim_start_matches(['/', '\\']))
    }
}
