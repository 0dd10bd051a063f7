//! Recognises a GPU by the name that a driver or a trace gives it, and finds the built-in profile
//! that says most about it. This happens once, as a GPU is read; the model knows no GPU by its name.
//!
//! ```
//! assert_eq!(lanecast_catalogue::name_for_model("Tesla T4").as_deref(), Some("t4"));
//! ```

use lanecast_model::{Bandwidth, Bytes, Gpu, Profile, RecordedMachine};

/// What a collective reaches each way between GPUs that always come with NVLink, by a word of their
/// names. The H100's and the H800's are published, the A100's is that of `a100-x8`, and the others are
/// those in proportion to their peaks.
const USUAL_NVLINK: [(&str, f64); 8] = [
    ("B200", 752e9),
    ("H800", 176e9),
    ("H200", 376e9),
    ("H100", 376e9),
    ("H20", 376e9),
    ("A100-SXM", 275e9),
    ("A100-PG", 275e9),
    ("V100-SXM", 138e9),
];

/// Profiles whose tensor cores are slowed, so that they say nothing of other GPUs with such SMs.
const CUT_DOWN: [&str; 2] = ["a10g", "h20"];

/// Drivers report up to this share less memory than a data sheet gives.
const RESERVED_MEMORY: f64 = 0.12;
/// Links of one kind differ by less than this factor, and the next generation is twice as fast.
const ALIKE_LINKS: f64 = 1.7;

/// The built-in profiles of one GPU whose name is a word of `model`, as a driver reports that.
fn namesakes(model: &str) -> Vec<Profile> {
    let model = model.to_lowercase().replace("tx pro ", "txpro").replace("tx ", "tx");
    let has_word = |word: &str| model.split(|c: char| !c.is_alphanumeric()).any(|own| own == word);
    Profile::built_in_names()
        .filter(|name| name.replace("tx-pro-", "txpro").split('-').next().is_some_and(has_word))
        .filter_map(|name| Profile::built_in(name).ok())
        .filter(|profile| profile.gpu.count == 1)
        .collect()
}

/// The built-in profile of the GPU that is called exactly `model`.
pub fn of_model(model: &str) -> Option<Profile> {
    namesakes(model).into_iter().find(|profile| profile.gpu.model.eq_ignore_ascii_case(model))
}

/// The name of a built-in profile for a GPU of which only the `model` is known.
pub fn name_for_model(model: &str) -> Option<String> {
    let alike =
        || namesakes(model).into_iter().min_by_key(|profile| is_other_board(profile, model));
    of_model(model).or_else(alike).map(|profile| profile.name)
}

/// The built-in profile that shares its name with `gpu`, on the same kind of board and closest to its
/// memory.
pub fn namesake(gpu: &Gpu) -> Option<Profile> {
    let distance = |profile: &Profile| {
        (is_other_board(profile, &gpu.model), profile.gpu.memory.get().abs_diff(gpu.memory.get()))
    };
    namesakes(&gpu.model).into_iter().min_by_key(distance)
}

pub fn is_geforce(gpu: &Gpu) -> bool {
    gpu.model.contains("GeForce")
}

fn is_other_board(profile: &Profile, model: &str) -> bool {
    let is_card = |model: &str| model.to_lowercase().contains("pcie");
    is_card(&profile.gpu.model) != is_card(model)
}

/// Whether two GPUs of one name are one product too. An H100 on PCIe is not one on SXM.
pub fn is_same_product(first: &Gpu, second: &Gpu) -> bool {
    let [less, more] = [Bytes::min, Bytes::max].map(|pick| pick(first.memory, second.memory).get());
    first.sms == second.sms && less as f64 >= more as f64 * (1.0 - RESERVED_MEMORY)
}

/// Whether the `built_in` profile stands for the machine that a trace was `recorded` on: it has that
/// GPU, and no link of another generation or width.
pub fn is_recorded_machine(built_in: &Profile, recorded: &Profile) -> bool {
    let rates = [built_in, recorded].map(|profile| profile.link.h2d().bytes_per_second());
    !recorded.source.guesses_gpu()
        && namesake(&recorded.gpu).is_some_and(|namesake| namesake.name == built_in.name)
        && is_same_product(&built_in.gpu, &recorded.gpu)
        && (1.0 / ALIKE_LINKS..ALIKE_LINKS).contains(&(rates[0] / rates[1]))
}

/// Its namesake, or else a built-in GPU with the same SMs: for the same market, and close in size.
pub fn relative(gpu: &Gpu) -> Option<Gpu> {
    let sm = |gpu: &Gpu| (gpu.threads_per_sm, gpu.blocks_per_sm, gpu.shared_memory_per_sm);
    let distance =
        |other: &Gpu| (is_geforce(other) != is_geforce(gpu), other.sms.abs_diff(gpu.sms));
    let names = Profile::built_in_names().filter(|name| !CUT_DOWN.contains(name));
    let all = names.filter_map(|name| Some(Profile::built_in(name).ok()?.gpu));
    let alike = || all.filter(|other| sm(other) == sm(gpu)).min_by_key(distance);
    namesake(gpu).map(|profile| profile.gpu).or_else(alike)
}

/// The machine that a job names: that of `profile` if it has that GPU, or else a built-in one.
pub fn machine_named(model: &str, profile: &Profile) -> Option<RecordedMachine> {
    let built_in = || of_model(model).or_else(|| Profile::built_in(model).ok());
    let mut profile = if profile.gpu.model == model { profile.clone() } else { built_in()? };
    complete(&mut profile.gpu);
    Some(RecordedMachine::of(&profile))
}

/// Gives a GPU what it lacks and no driver or trace tells: its NVLink, and its [`relative`]'s figures.
pub fn complete(gpu: &mut Gpu) {
    let is_card = ["PCIe", "NVL"].iter().any(|word| gpu.model.contains(word));
    let usual = USUAL_NVLINK.iter().find(|(word, _)| !is_card && gpu.model.contains(word));
    gpu.nvlink = gpu.nvlink.or(usual.map(|&(_, rate)| Bandwidth::from_bytes_per_second(rate)));
    if gpu.collectives.is_none() {
        // Servers differ too much in their PCIe for one GPU's to say anything of another's.
        let has_like_server = |known: &Gpu| gpu.nvlink.is_some() || known.model == gpu.model;
        gpu.collectives = relative(gpu).filter(has_like_server).and_then(|known| known.collectives);
    }

    let has_rates = gpu.plain_per_sm.is_some() && gpu.clock_mhz.is_some();
    if has_rates && gpu.fp8_per_sm.is_some() && gpu.cache.is_some() && gpu.watts.is_some() {
        return;
    }
    let Some(known) = relative(gpu) else { return };
    if !has_rates {
        take_rates(gpu, &known);
    }
    take_what_costs_need(gpu, &known);
}

fn take_rates(gpu: &mut Gpu, known: &Gpu) {
    if gpu.streaming_gain == 1.0 && is_same_product(gpu, known) {
        gpu.streaming_gain = known.streaming_gain;
    }
    gpu.clock_mhz = gpu.clock_mhz.or(known.clock_mhz);
    gpu.plain_per_sm = gpu.plain_per_sm.or(known.plain_per_sm);
    gpu.double_per_sm = gpu.double_per_sm.or(known.double_per_sm);
    if gpu.tensor_per_sm.is_none() {
        gpu.tensor_per_sm = known.tensor_per_sm;
        gpu.tensor_half_only = known.tensor_half_only;
    }
}

/// The cache and the power are guessed in proportion to the SMs.
fn take_what_costs_need(gpu: &mut Gpu, known: &Gpu) {
    if gpu.tensor_per_sm.is_some() {
        gpu.fp8_per_sm = gpu.fp8_per_sm.or(known.fp8_per_sm);
        gpu.double_tensor_per_sm = gpu.double_tensor_per_sm.or(known.double_tensor_per_sm);
    }
    let (own, theirs) = (u64::from(gpu.sms), u64::from(known.sms));
    gpu.cache = gpu.cache.or(known.cache.map(|cache| Bytes::new(cache.get() * own / theirs)));
    let watts = known.watts.and_then(|watts| u32::try_from(u64::from(watts) * own / theirs).ok());
    gpu.watts = gpu.watts.or(watts.map(|watts| watts.max(1)));
    if is_same_product(gpu, known) && gpu.watts == known.watts {
        gpu.fill_figures_from(known);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpu_without_rates_gets_those_of_its_name() {
        let h100 = Profile::built_in("h100").unwrap().gpu;
        let mut old = Gpu {
            plain_per_sm: None,
            tensor_per_sm: None,
            clock_mhz: None,
            nvlink: None,
            collectives: None,
            ..h100.clone()
        };
        complete(&mut old);
        assert_eq!(old, h100);
    }

    #[test]
    fn a_card_and_a_module_of_one_name_are_told_apart() {
        let models = [
            ("NVIDIA A100 80GB PCIe", 80, "a100-80gb-pcie"),
            ("NVIDIA A100-PCIE-40GB", 40, "a100-pcie"),
            ("NVIDIA A100-PG509-200", 40, "a100"),
            ("Tesla V100-PCIE-16GB", 16, "v100-pcie"),
            ("NVIDIA H100 NVL", 94, "h100"),
            ("NVIDIA A10G", 22, "a10g"),
            ("NVIDIA RTX PRO 6000 Blackwell Workstation Edition", 96, "rtx-pro-6000"),
        ];
        for (model, gib, name) in models {
            let memory = Bytes::mib(gib << 10);
            let gpu = Gpu { memory, ..Gpu::of_compute_capability(model, (8, 0), 108) };
            assert_eq!(namesake(&gpu).unwrap().name, name);
        }
        assert_eq!(name_for_model("NVIDIA RTX PRO 4000 Blackwell"), None);
    }

    #[test]
    fn a_gpu_with_another_power_limit_does_not_get_the_fitted_figures() {
        let h100 = Profile::built_in("h100").unwrap().gpu;
        let with_limit = |watts| {
            let mut gpu = Gpu { watts, fp8_per_sm: None, ..h100.clone().without_figures() };
            complete(&mut gpu);
            gpu.tensor_efficiency
        };
        assert_eq!([None, Some(400)].map(with_limit), [h100.tensor_efficiency, None]);
    }

    #[test]
    fn only_a_module_comes_with_nvlink() {
        let has_nvlink = |model: &str| {
            let mut gpu = Gpu::of_compute_capability(model, (9, 0), 114);
            complete(&mut gpu);
            gpu.nvlink.is_some()
        };
        assert_eq!(
            ["NVIDIA H100 80GB HBM3", "NVIDIA H100 PCIe", "NVIDIA L4"].map(has_nvlink),
            [true, false, false]
        );
    }
}
