//! Counts the work of PyTorch's products and convolutions, from the shapes that `record_shapes=True`
//! adds.
//!
//! Only for these does a kernel's name leave open whether memory or arithmetic bounds it.

use std::{collections::HashMap, ops::Range};

use serde_json::Value;

use super::event::{Arguments, Event, number};
use crate::recording::{ApiCall, Recording, WorkSize};

#[derive(Default)]
pub(super) struct Shapes {
    operators: Vec<Operator>,
}

struct Operator {
    thread: u64,
    time: Range<i64>,
    size: WorkSize,
}

/// Counts of elements and operations, in floats so that no shape overflows.
struct Elements {
    moved: f64,
    multiplied: f64,
}

impl Shapes {
    pub(super) fn add(&mut self, event: &Event) {
        if let Some(size) = size_of(&event.name, event.arguments()) {
            self.operators.push(Operator { thread: event.thread(), time: event.time(), size });
        }
    }

    /// An operator's work is that of its longest kernel. The others only rearrange its operands.
    pub(super) fn finish(mut self, mut recording: Recording) -> Recording {
        if self.operators.is_empty() {
            return recording;
        }
        let kernels = recording.activities.iter().filter(|work| work.is_kernel());
        let lengths: HashMap<_, i64> =
            kernels.map(|kernel| (kernel.key(), kernel.length())).collect();
        let launch = |call: &ApiCall| {
            let length = *lengths.get(&call.correlation)?;
            Some(((call.thread, call.time.start), length, call.correlation))
        };
        let mut launches: Vec<_> = recording.calls.iter().filter_map(launch).collect();
        launches.sort_unstable();
        // Of two operators around one kernel, the outer one has the last word.
        self.operators.sort_unstable_by_key(|operator| (-operator.time.start, operator.time.end));
        for Operator { thread, time, size } in self.operators {
            let [first, end] = [time.start, time.end]
                .map(|time| launches.partition_point(|(made, ..)| *made < (thread, time)));
            if let Some(&(.., longest)) =
                launches[first..end].iter().max_by_key(|(_, length, _)| length)
            {
                recording.sizes.insert(longest, size);
            }
        }
        recording
    }
}

fn size_of(operator: &str, arguments: &Arguments) -> Option<WorkSize> {
    let shape = |input: usize| sides(arguments.input_dims.get(input)?);
    let elements = match operator {
        "aten::mm" | "aten::bmm" | "aten::_scaled_mm" => product(&shape(0)?, &shape(1)?),
        "aten::addmm" | "aten::baddbmm" => product(&shape(1)?, &shape(2)?),
        "aten::convolution" => convolution(&shape(0)?, &shape(1)?, &arguments.concrete_inputs),
        _ => None,
    }?;
    let bytes_each = match arguments.input_types.get(1)?.as_str()? {
        "double" => 8.0,
        "float" => 4.0,
        "c10::Half" | "c10::BFloat16" => 2.0,
        narrow if narrow.starts_with("c10::Float8") => 1.0,
        _ => return None,
    };
    Some(WorkSize {
        operations: (2.0 * elements.multiplied) as u64,
        bytes: (elements.moved * bytes_each) as u64,
    })
}

fn sides(list: &Value) -> Option<Vec<f64>> {
    list.as_array()?.iter().map(|side| Some(number(side)? as f64)).collect()
}

fn product(left: &[f64], right: &[f64]) -> Option<Elements> {
    let ([batches @ .., rows, depth], [.., _, columns]) = (left, right) else { return None };
    let batch: f64 = batches.iter().product();
    Some(Elements {
        moved: batch * (rows * depth + depth * columns + rows * columns),
        multiplied: batch * rows * depth * columns,
    })
}

/// Padding is taken to keep the size, but for the strides. Older traces do not give those.
fn convolution(input: &[f64], weights: &[f64], settings: &Value) -> Option<Elements> {
    let ([batch, _, pixels @ ..], [channels, filter @ ..]) = (input, weights) else { return None };
    let [strides, transposed] = [3, 6].map(|input| settings.get(input).and_then(Value::as_str));
    if transposed? != "False" {
        return None;
    }
    let strides: Vec<f64> = serde_json::from_str(strides?).ok()?;
    let all = |sides: &[f64]| sides.iter().product::<f64>();
    let output = batch * channels * all(pixels) / all(&strides).max(1.0);
    Some(Elements { moved: all(input) + all(weights) + output, multiplied: output * all(filter) })
}
