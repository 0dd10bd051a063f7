//! Reads the shapes of PyTorch's products, attention and convolutions, which `record_shapes=True` adds.

use std::{borrow::Cow, collections::HashMap};

use lanecast_model::{Attention, Convolution, Precision, Product, Shape};

use super::{
    event::{Arguments, Event},
    field::Field,
    operators::{Launches, Operator},
};
use crate::recording::Recording;

#[derive(Default)]
pub(super) struct Shapes {
    operators: Vec<Operator<Shape>>,
}

impl Shapes {
    pub(super) fn add(&mut self, event: &Event) {
        if let Some(shape) = shape_of(&event.name, event.arguments()) {
            self.operators.push(Operator::of(event, shape));
        }
    }

    /// An operator's work is that of its longest kernel. The others only rearrange its operands.
    pub(super) fn finish(self, mut recording: Recording) -> Recording {
        if self.operators.is_empty() {
            return recording;
        }
        let kernels = recording.activities.iter().filter(|work| work.is_kernel());
        let lengths: HashMap<_, i64> =
            kernels.map(|kernel| (kernel.key(), kernel.length())).collect();
        let launches =
            Launches::of(recording.calls.iter().filter_map(|call| {
                Some((call, (*lengths.get(&call.correlation)?, call.correlation)))
            }));
        // Of two operators around one kernel, the outer one has the last word.
        for (shape, kernels) in launches.by_operator(self.operators) {
            if let Some(&(_, longest)) = kernels.max_by_key(|(length, _)| length) {
                recording.shapes.insert(longest, shape);
            }
        }
        recording
    }
}

fn shape_of(operator: &str, arguments: &Arguments) -> Option<Shape> {
    let inputs = Inputs(arguments);
    let shape = match operator.strip_prefix("aten::")? {
        "mm" | "bmm" | "_scaled_mm" => inputs.product(0),
        "addmm" | "baddbmm" | "_addmm_activation" => inputs.product(1),
        "convolution" => inputs.convolution(),
        "_scaled_dot_product_flash_attention" => inputs.attention(0, 4),
        "_scaled_dot_product_efficient_attention" | "_scaled_dot_product_cudnn_attention" => {
            inputs.attention(0, 6)
        }
        "_scaled_dot_product_flash_attention_backward"
        | "_scaled_dot_product_efficient_attention_backward" => inputs.attention(1, 11),
        "_scaled_dot_product_cudnn_attention_backward" => inputs.attention(1, 14),
        _ => None,
    };
    shape.filter(|shape| shape.check().is_ok())
}

/// An operator's inputs, by their places.
struct Inputs<'a>(&'a Arguments<'a>);

impl Inputs<'_> {
    fn sides(&self, input: usize) -> Option<Vec<u64>> {
        let sides = self.0.input_dims.items().get(input)?.list()?;
        sides.into_iter().map(Field::number).collect()
    }

    /// An input that is no tensor, as Python writes it. Older traces do not give those.
    fn setting(&self, input: usize) -> Option<Cow<'_, str>> {
        self.0.concrete_inputs.items().get(input)?.text()
    }

    /// Only its kernel's name tells whether `float` is multiplied as TF32.
    fn precision(&self, input: usize) -> Option<Precision> {
        match &*self.0.input_types.items().get(input)?.text()? {
            "double" => Some(Precision::Fp64),
            "float" => Some(Precision::Fp32),
            "c10::Half" => Some(Precision::Fp16),
            "c10::BFloat16" => Some(Precision::Bf16),
            other => other.starts_with("c10::Float8").then_some(Precision::Fp8),
        }
    }

    fn product(&self, first: usize) -> Option<Shape> {
        let (left, right) = (self.sides(first)?, self.sides(first + 1)?);
        let (&[ref batches @ .., m, k], &[.., _, n]) = (&left[..], &right[..]) else { return None };
        let (batch, precision) = (all(batches)?, self.precision(first + 1)?);
        Some(Shape::Product(Product { m, n, k, batch, precision }))
    }

    /// In the backward pass, a gradient comes before the queries.
    fn attention(&self, first: usize, is_causal: usize) -> Option<Shape> {
        let [batch, heads, queries, head_size] = self.sides(first)?.try_into().ok()?;
        let [_, kv_heads, keys, _] = self.sides(first + 1)?.try_into().ok()?;
        Some(Shape::Attention(Attention {
            batch,
            heads,
            kv_heads: Some(kv_heads),
            head_size,
            queries,
            keys,
            causal: self.setting(is_causal).as_deref() == Some("True"),
            precision: self.precision(first)?,
            backward: first > 0,
        }))
    }

    fn convolution(&self) -> Option<Shape> {
        let (input, weights) = (self.sides(0)?, self.sides(1)?);
        let (&[batch, channels, ref pixels @ ..], &[filters, in_group, ref window @ ..]) =
            (&input[..], &weights[..])
        else {
            return None;
        };
        if self.setting(6)? != "False" {
            return None;
        }
        let list = |input| serde_json::from_str::<Vec<u64>>(&self.setting(input)?).ok();
        let (strides, padding, dilation) = (list(3)?, list(4)?, list(5)?);
        let output_side = |axis: usize| {
            // One value stands for all axes.
            let along = |list: &[u64]| list.get(axis).or(list.first()).copied();
            let padded = pixels[axis].checked_add(along(&padding)?.checked_mul(2)?)?;
            let reach = window.get(axis)?.checked_sub(1)?.checked_mul(along(&dilation)?)?;
            Some(padded.checked_sub(reach)?.checked_sub(1)?.checked_div(along(&strides)?)? + 1)
        };
        let output: Vec<u64> = (0..pixels.len()).map(output_side).collect::<Option<_>>()?;
        Some(Shape::Convolution(Convolution {
            batch,
            channels,
            filters,
            input_pixels: all(pixels)?,
            output_pixels: all(&output)?,
            window: all(window)?,
            groups: channels.checked_div(in_group)?,
            precision: self.precision(1)?,
            gradient: None,
        }))
    }
}

fn all(sides: &[u64]) -> Option<u64> {
    sides.iter().try_fold(1_u64, |product, &side| product.checked_mul(side))
}
