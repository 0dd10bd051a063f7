//! Occupancy and the limits of each compute capability, against NVIDIA's own figures.

use std::{fs, process::Command};

use lanecast_model::{Bytes, Gpu, Kernel, Profile, Time};

/// The threads, blocks and KiB of shared memory on an SM, by NVIDIA.
const LIMITS: [((u32, u32), u32, u32, u64); 20] = [
    ((3, 0), 2048, 16, 48),
    ((3, 5), 2048, 16, 48),
    ((3, 7), 2048, 16, 112),
    ((5, 0), 2048, 32, 64),
    ((5, 2), 2048, 32, 96),
    ((5, 3), 2048, 32, 64),
    ((6, 0), 2048, 32, 64),
    ((6, 1), 2048, 32, 96),
    ((6, 2), 2048, 32, 64),
    ((7, 0), 2048, 32, 96),
    ((7, 5), 1024, 16, 64),
    ((8, 0), 2048, 32, 164),
    ((8, 6), 1536, 16, 100),
    ((8, 7), 1536, 16, 164),
    ((8, 9), 1536, 24, 100),
    ((9, 0), 2048, 32, 228),
    ((10, 0), 2048, 32, 228),
    ((10, 1), 1536, 24, 228),
    ((10, 3), 2048, 32, 228),
    ((12, 0), 1536, 24, 100),
];

fn kernel(threads: u32, registers: u32, shared: u64) -> Kernel {
    Kernel::new(1, 1, threads, Time::ZERO)
        .with_registers(registers)
        .with_shared_memory(Bytes::new(shared))
}

#[test]
fn each_capability_has_its_limits() {
    for (capability, threads, blocks, shared) in LIMITS {
        let gpu = Gpu::of_compute_capability("", capability, 1);
        let limits = (gpu.threads_per_sm, gpu.blocks_per_sm, gpu.shared_memory_per_sm);
        assert_eq!(limits, (threads, blocks, Bytes::kib(shared)), "{capability:?}");
    }
}

#[test]
fn built_in_profiles_have_the_limits_of_their_capabilities() {
    let capabilities = [
        ("k20c", (3, 5)),
        ("v100", (7, 0)),
        ("t4", (7, 5)),
        ("a100", (8, 0)),
        ("rtx4090", (8, 9)),
        ("h100", (9, 0)),
        ("h200", (9, 0)),
        ("gh200", (9, 0)),
    ];
    for (name, capability) in capabilities {
        let ours = Profile::built_in(name).unwrap().gpu;
        let theirs = Gpu::of_compute_capability("", capability, 1);
        for kernel in kernels().step_by(17) {
            let [ours, theirs] = [&ours, &theirs].map(|gpu| gpu.blocks_per_sm_of(&kernel).ok());
            assert_eq!(ours, theirs, "{name}: {kernel:?}");
        }
    }
}

#[test]
fn a_warp_takes_its_registers_from_one_of_four_partitions() {
    // A partition of 16,384 holds 3 warps of 136 × 32 registers. 12 warps are 4 blocks of 3.
    let h100 = Gpu::of_compute_capability("", (9, 0), 1);
    assert_eq!(h100.blocks_per_sm_of(&kernel(96, 136, 0)), Ok(4));
    assert!(h100.blocks_per_sm_of(&kernel(416, 136, 0)).is_err());
}

/// Every number of warps with every number of registers, both sides of every unit of shared
/// memory, and all three together.
fn kernels() -> impl Iterator<Item = Kernel> {
    let threads = || (0..=32).flat_map(|warps| [32 * warps + 1, 32 * warps + 32]);
    let by_registers =
        threads().flat_map(|threads| (0..=255).map(move |registers| kernel(threads, registers, 0)));
    let by_shared =
        (0..=229 * 8).flat_map(|units| [0, 1].map(|over| kernel(32, 0, units * 128 + over)));
    let by_all = threads().flat_map(|threads| {
        (0..100).map(move |step| kernel(threads, step * 37 % 256, u64::from(step * step * 23)))
    });
    by_registers.chain(by_shared).chain(by_all)
}

#[test]
#[ignore = "needs g++, and the folder of cuda_occupancy.h in LANECAST_CUDA_INCLUDE"]
fn occupancy_is_that_of_nvidias_header() {
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR"));
    let [program, questions] = ["occupancy", "occupancy.txt"].map(|name| folder.join(name));
    let include = std::env::var("LANECAST_CUDA_INCLUDE").unwrap();
    let mut compiler = Command::new("g++");
    compiler.args(["-O1", "-Wall", "-Werror", "tests/occupancy.cpp", "-isystem", &include, "-o"]);
    assert!(compiler.arg(&program).status().unwrap().success());

    for ((major, minor), ..) in LIMITS {
        let gpu = Gpu::of_compute_capability("", (major, minor), 1);
        let (shared, reserved) = (gpu.shared_memory_per_sm, gpu.shared_memory_reserved);
        let device = format!(
            "{major} {minor} {} {} {} {} {} {}",
            gpu.threads_per_sm,
            gpu.registers_per_sm,
            gpu.registers_per_block.unwrap_or(gpu.registers_per_sm),
            shared.get(),
            gpu.shared_memory_per_block.unwrap_or(shared - reserved).get(),
            reserved.get()
        );
        let line = |kernel: Kernel| {
            let (_, threads) = kernel.work.grid().unwrap();
            format!("{device} {threads} {} {}\n", kernel.registers, kernel.shared_memory.get())
        };
        fs::write(&questions, kernels().map(line).collect::<String>()).unwrap();
        let output =
            Command::new(&program).stdin(fs::File::open(&questions).unwrap()).output().unwrap();
        let answers = String::from_utf8(output.stdout).unwrap();
        assert_eq!(answers.lines().count(), kernels().count(), "{major}.{minor}");
        for (kernel, theirs) in kernels().zip(answers.lines()) {
            let ours = gpu.blocks_per_sm_of(&kernel).unwrap_or(0);
            assert_eq!(ours.to_string(), theirs, "{major}.{minor}: {kernel:?}");
        }
    }
}
