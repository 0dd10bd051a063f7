//! Imports a 1 GB trace, made by repeating a real one, and prints the time and the peak memory.
//!
//! `cargo bench -p lanecast-traces`. The memory is read from Linux's `/proc`.

use std::{
    error::Error,
    fs::File,
    io::{BufWriter, Seek, Write},
    time::Instant,
};

use lanecast_model::{Format, write_or_abridge};
use lanecast_traces::{Overhead, Selection, import_with};
use serde_json::Value;

const SIZE: u64 = 1_000_000_000;
const TURN_US: f64 = 50_000.0;
const CALLS_A_TURN: u64 = 100_000;

fn main() -> Result<(), Box<dyn Error>> {
    let real = flate2::read::GzDecoder::new(File::open("tests/pytorch/resnet18-prefetch.json.gz")?);
    let mut trace: Value = serde_json::from_reader(std::io::BufReader::new(real))?;
    let file = tempfile::NamedTempFile::new()?;
    let mut out = BufWriter::new(file.as_file());
    write!(out, r#"{{"deviceProperties": {}, "traceEvents": [{{}}"#, trace["deviceProperties"])?;
    while out.stream_position()? < SIZE {
        for event in trace["traceEvents"].as_array_mut().ok_or("the trace has no events")? {
            event["ts"] = (event["ts"].as_f64().unwrap_or_default() + TURN_US).into();
            if let Some(correlation) = event["args"]["correlation"].as_u64() {
                event["args"]["correlation"] = (correlation + CALLS_A_TURN).into();
            }
            write!(out, ",\n{event}")?;
        }
    }
    write!(out, "]}}")?;
    let bytes = out.stream_position()?;

    let start = Instant::now();
    let imported = import_with(file.path(), &Selection::default(), Overhead::Estimated)?;
    let written = write_or_abridge(imported.schedule, Format::Json)?.0.len();
    println!(
        "{bytes} bytes of trace, {} operations, {written} bytes of schedule in {:.1?}",
        imported.operations,
        start.elapsed()
    );
    let status = std::fs::read_to_string("/proc/self/status")?;
    println!("{}", status.lines().find(|line| line.starts_with("VmHWM")).unwrap_or_default());
    Ok(())
}
