//! What the import makes of names, and that a saved schedule gets the same verdicts.

use std::path::Path;

use lanecast_model::{
    Format, Framework,
    KernelKind::{self, *},
    Op, Precision, Role, Schedule, Time, TraceDetail,
};
use lanecast_traces::{Overhead, Selection, classify, import_with, kernel_class};

use crate::common::*;

/// Parts of the names of the operators that can launch a product.
const MULTIPLYING: &str = "mm linear matmul conv attention cdist transformer lstm gru einsum";

#[test]
fn a_word_counts_only_as_a_whole() {
    let cases = [
        ("bilinear_resize", Unknown),
        ("linear_probe_table", Unknown),
        ("fbgemm_gpu::bounds_check", Unknown),
        ("decode_jpeg", Unknown),
        ("main_loop_kernel", Unknown),
        ("normal_maps", Unknown),
        ("quadpad3_scanner", Unknown),
        ("linearize_index_kernel", Indexing),
        ("loop_add_fusion_2", Streaming),
        ("triton_poi_fused_gelu_1", Evaluating),
        ("cunn_SoftMaxForward<4, float>", Reducing),
        ("nchwToNhwcKernel", Indexing),
        ("ampere_fp16_s16816gemm_fp16_128x128", Product),
        ("nvjet_tst_128x8_64x12", NarrowProduct),
        ("cudnn_native_sdpa_sm90_flash_fprop_wgmma_f16", Product),
        ("_ZN2at6native29vectorized_elementwise_kernelILi4E", Streaming),
        ("größe_gemm_é", Product),
    ];
    for (name, kind) in cases {
        assert_eq!(kernel_class(name, "").kind, kind, "{name}");
    }
    assert_eq!(kernel_class("sm90_xmma_gemm", "aten::conv2d").kind, PointwiseConvolution);
    assert_eq!(kernel_class("mine", "aten::linear").kind, Product);
}

#[test]
fn a_products_precision_is_in_its_name() {
    let cases = [
        ("volta_sgemm_128x64_nn", Some(Precision::Fp32)),
        ("sm90_xmma_gemm_f64f64_f64f64", Some(Precision::Fp64)),
        ("sm90_xmma_gemm_bf16bf16_bf16f32", Some(Precision::Bf16)),
        ("cutlass_80_tensorop_s1688gemm_128x128", Some(Precision::Tf32)),
        ("sm90_xmma_gemm_f16f16_f16f32", None),
    ];
    for (name, precision) in cases {
        assert_eq!(kernel_class(name, "").precision, precision, "{name}");
    }
}

/// The operator that launched a kernel is evidence that its name does not hold. Gives the traces read.
fn assert_names_agree_with_operators(folder: &Path) -> usize {
    let (mut traces, mut unknown, mut all) = (0, Time::ZERO, Time::ZERO);
    for path in traces_in(folder) {
        let Ok(trace) = import_with(&path, &Selection::default(), Overhead::Kept) else { continue };
        traces += 1;
        for op in trace.schedule.written_ops().filter(|op| !op.is_collective()) {
            let Some(kernel) = op.kernel() else { continue };
            let kind = kernel.class.as_ref().map_or(Unknown, |class| class.kind);
            let multiplies = KernelKind::multiplies(kind) || kind == NarrowProduct;
            let operator = op.operator().and_then(|name| name.strip_prefix("aten::"));
            let can_multiply = |name: &str| MULTIPLYING.split(' ').any(|part| name.contains(part));
            assert!(!multiplies || operator.is_none_or(can_multiply), "{op} in {operator:?}");
            // Only the main kernel of a product or a convolution has a count of operations.
            assert!(kernel.operations == 0 || !matches!(kind, Unknown | Evaluating), "{op}");
            all += kernel.work.time();
            unknown += kernel.work.time() * u64::from(kind == Unknown);
        }
    }
    assert!(unknown.ratio(all) < 0.02, "{unknown} of {all} is of no known kind");
    traces
}

#[test]
fn every_kernel_in_the_projects_traces_agrees_with_its_operator() {
    assert!(assert_names_agree_with_operators("tests".as_ref()) >= 14);
    assert!(assert_names_agree_with_operators("../validation/data".as_ref()) >= 60);
}

#[test]
#[ignore = "needs the folders that LANECAST_PUBLIC_TRACES and LANECAST_PROGRAM_TRACES name"]
fn so_does_every_kernel_in_larger_traces() {
    for folder in ["LANECAST_PUBLIC_TRACES", "LANECAST_PROGRAM_TRACES"] {
        assert!(assert_names_agree_with_operators(std::env::var(folder).unwrap().as_ref()) >= 13);
    }
}

fn read(text: &str) -> Schedule {
    let mut schedule = Schedule::parse(&format!("version = 1\n{text}"), Format::Toml).unwrap();
    classify(&mut schedule);
    schedule
}

#[test]
fn a_schedule_with_only_names_gets_the_verdicts_of_an_import() {
    for name in ["training-pageable", "decoding-graph", "jax-training.trace"] {
        let path = format!("tests/recorded/{name}.json.gz");
        let imported = import_with(path.as_ref(), &Selection::default(), Overhead::Estimated)
            .unwrap()
            .schedule;
        let mut bare = imported.clone();
        bare.source = None;
        bare.recorded_on.get_or_insert("an unnamed GPU".into());
        bare.edit(|_, op| {
            op.kernel_mut().into_iter().for_each(|kernel| kernel.class = None);
            op.copy_mut().into_iter().for_each(|copy| copy.reader = Default::default());
            op.origin.iter_mut().for_each(|origin| std::sync::Arc::make_mut(origin).role = None);
        });
        assert!(bare != imported, "{name}");
        classify(&mut bare);
        assert!(bare == imported, "{name}");
    }
}

#[test]
fn what_a_schedule_says_stands() {
    let ops = r#"ops = [
        { op = "kernel", time = "1 ms", name = "sgemm", class = { kind = "streaming" } },
        { op = "host", time = "1 ms", origin = { range = "enumerate(DataLoader)" } },
    ]"#;
    let told = read(&format!("recorded_on = 'h100'\n{ops}"));
    assert_eq!(told.ops[0].kernel().unwrap().class.as_ref().unwrap().kind, Streaming);
    assert!(told.ops[0].kernel().unwrap().real);
    assert_eq!((told.ops[1].role(), told.framework()), (Some(Role::Loader), Framework::PyTorch));
    assert_eq!(told.source.unwrap().trace, Some(TraceDetail::Calls));

    let said = read(&format!("recorded_on = 'h100'\nsource = {{}}\n{ops}"));
    assert_eq!(
        (said.ops[1].role(), said.framework(), said.is_traced()),
        (None, Framework::Cuda, false)
    );
}

#[test]
fn a_collective_is_told_from_a_kernel_that_ran_beside_another() {
    let opaque =
        |name| format!(r#"{{ op = "kernel", time = "1 ms", opaque = true, name = "{name}" }}"#);
    let ops = format!("ops = [{}, {}]", opaque("ncclDevKernel_AllReduce"), opaque("mine"));
    let collectives = |head: &str| {
        Vec::from_iter(read(&format!("{head}\n{ops}")).ops.iter().map(Op::is_collective))
    };
    assert_eq!(collectives("recorded_on = 'an unnamed GPU'"), [true, false]);
    assert_eq!(collectives(""), [true, true]);
    assert_eq!(collectives("source = {}"), [false, false]);

    let trace = replayed(&[kernel("ncclKernel_AllReduce", 1, 0, 9, [10, 500])]).schedule;
    assert!(trace.ops.last().unwrap().is_collective());
    assert_eq!(Schedule::parse(&trace.write(Format::Toml).unwrap(), Format::Toml).unwrap(), trace);
}
