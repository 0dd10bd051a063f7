//! Plays a job out and writes each rank's trace as PyTorch would, so that the truth is known.
//!
//! In each step a rank prepares its data, launches a kernel and an all-reduce, and waits for both.

use serde_json::{Value, json};
use tempfile::TempDir;

/// The microseconds for which an all-reduce moves its 16 MiB.
pub const MOVING: f64 = 100.0;

#[derive(Clone)]
pub struct Job {
    pub steps: u32,
    /// By rank, in microseconds.
    pub preparing: Vec<f64>,
    pub computing: Vec<f64>,
    /// The ranks that reduce together.
    pub group: usize,
    pub kernel: &'static str,
    /// Whether the kernels say their sizes and groups.
    pub is_described: bool,
}

impl Job {
    pub fn of(ranks: usize) -> Self {
        Self {
            steps: 6,
            preparing: vec![200.0; ranks],
            computing: vec![1000.0; ranks],
            group: ranks,
            kernel: "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevKernelArgsStorage<4096ul>)",
            is_described: true,
        }
    }

    pub fn traces(&self) -> Vec<Value> {
        let ranks = self.preparing.len();
        let mut events = vec![Vec::new(); ranks];
        for members in Vec::from_iter(0..ranks).chunks(self.group) {
            let mut now = 1e6;
            for step in 0..self.steps {
                // No two steps of a real job take equally long.
                let computing = |rank: usize| self.computing[rank] + f64::from(step * 37 % 100);
                let launch = |rank: usize| now + self.preparing[rank];
                let arrival = |rank: usize| launch(rank) + 12.0 + computing(rank);
                let end = members.iter().map(|&rank| arrival(rank)).fold(0.0, f64::max) + MOVING;
                for &rank in members {
                    let on_host = |cat: &str, name: &str, start: f64, end: f64, call: u32| json!({ "ph": "X", "cat": cat, "name": name, "pid": 100 + rank, "tid": 1, "ts": start, "dur": end - start, "args": { "correlation": 10 * step + call } });
                    let on_gpu = |name: &str, start: f64, end: f64, call: u32| json!({ "ph": "X", "cat": "kernel", "name": name, "pid": rank, "tid": 7, "ts": start, "dur": end - start, "args": { "correlation": 10 * step + call, "device": rank, "stream": 7, "grid": [24, 1, 1], "block": [512, 1, 1] } });
                    let (launch, mut reducing) =
                        (launch(rank), on_gpu(self.kernel, arrival(rank), end, 2));
                    if self.is_described {
                        let told = json!({ "Collective name": "allreduce", "In msg nelems": 4 << 20, "Out msg nelems": 4 << 20, "dtype": "Float", "Group size": members.len(), "Process Group Name": members[0].to_string(), "Process Group Ranks": format!("{members:?}") });
                        reducing["args"]
                            .as_object_mut()
                            .unwrap()
                            .extend(told.as_object().unwrap().clone());
                    }
                    events[rank].extend([
                        on_host(
                            "user_annotation",
                            &format!("ProfilerStep#{step}"),
                            now,
                            end + 9.0,
                            0,
                        ),
                        on_host("user_annotation", "prepare", now, launch, 0),
                        on_host("cuda_runtime", "cudaLaunchKernel", launch, launch + 5.0, 1),
                        on_gpu("forward", launch + 10.0, arrival(rank) - 2.0, 1),
                        on_host("cuda_runtime", "cudaLaunchKernel", launch + 6.0, launch + 11.0, 2),
                        reducing,
                        on_host(
                            "cuda_runtime",
                            "cudaDeviceSynchronize",
                            launch + 12.0,
                            end + 5.0,
                            3,
                        ),
                    ]);
                }
                now = end + 10.0;
            }
        }
        let gpu = json!({ "name": "NVIDIA H100 80GB HBM3", "computeMajor": 9, "numSms": 132 });
        let trace = |(rank, events): (usize, Vec<Value>)| json!({ "deviceProperties": vec![&gpu; ranks], "distributedInfo": { "rank": rank, "world_size": ranks }, "traceEvents": events });
        events.into_iter().enumerate().map(trace).collect()
    }
}

pub fn events(trace: &mut Value) -> &mut Vec<Value> {
    trace["traceEvents"].as_array_mut().unwrap()
}

/// Gives `trace` a clock that is `ahead` microseconds ahead, and runs `pace` times as fast.
pub fn set_clock(trace: &mut Value, ahead: f64, pace: f64) {
    for event in events(trace) {
        event["ts"] = json!(1e6 + ahead + (event["ts"].as_f64().unwrap() - 1e6) * pace);
    }
}

/// Traces in a temporary folder, which shows as its path.
pub struct Folder(pub TempDir);

impl Folder {
    pub fn of(traces: &[Value]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (index, trace) in traces.iter().enumerate() {
            std::fs::write(folder.path().join(format!("worker{index}.json")), trace.to_string())
                .unwrap();
        }
        Self(folder)
    }
}

impl std::fmt::Display for Folder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.0.path().display())
    }
}
