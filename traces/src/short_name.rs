//! Shortens kernels' names, which run to thousands of characters with their template arguments.

/// A name up to this long is shown as it is.
const SHORT_ENOUGH: usize = 60;
const LONGEST_SHOWN: usize = 100;
const ARGUMENTS_SHOWN: usize = 2;
/// Template arguments with these words tell one kernel from no other.
const PLAIN_WORDS: &str = "array Array bool char const double false float int lambda long operator short \
    signed true tuple unsigned void Half BFloat16 __half __nv_bfloat16 Tensor TensorIterator \
    TensorIteratorBase Scalar gpu_kernel_impl gpu_kernel_impl_nocast AUnaryFunctor BUnaryFunctor \
    BinaryFunctor ReduceOp func_wrapper_t TensorListMetadata";

/// The function without its namespaces and parameters, and the first arguments that say what it does.
///
/// None if the name is short. PyTorch's kernels differ only in those: `elementwise_kernel<direct_copy_kernel_cuda>`.
pub(crate) fn short_name(name: &str) -> Option<String> {
    if name.len() <= SHORT_ENOUGH {
        return None;
    }
    let name = name.replace("(anonymous namespace)::", "").replace("<unnamed>::", "");
    let Some((function, rest)) = function_of(&name) else { return cut(&name).into() };
    let mut telling = Vec::new();
    for word in words(template_arguments(rest)) {
        if telling.len() < ARGUMENTS_SHOWN && !telling.contains(&word) {
            telling.push(word);
        }
    }
    let arguments = telling.join(", ");
    cut(&if arguments.is_empty() { function.into() } else { format!("{function}<{arguments}>") })
        .into()
}

/// The unqualified name in a C++ signature, and what follows it.
fn function_of(signature: &str) -> Option<(&str, &str)> {
    let signature = match signature.split_once(">::type ") {
        Some((returned, declared)) if returned.starts_with("std::enable_if") => declared,
        _ => signature,
    };
    let (qualified, rest) = signature.split_at(signature.find(['<', '('])?);
    Some((qualified.rsplit([' ', ':']).next().filter(|name| !name.is_empty())?, rest))
}

/// What stands between the angle brackets that `text` starts with, if it does.
fn template_arguments(text: &str) -> &str {
    let mut depth = 0;
    let end = text.find(|c| {
        depth += i32::from(c == '<') - i32::from(c == '>');
        depth <= 0
    });
    &text[..end.unwrap_or(text.len())]
}

/// The names of types and functions, without their namespaces.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let qualified = text.split(|c: char| !(c.is_alphanumeric() || c == '_' || c == ':'));
    let names = qualified.filter_map(|name| name.rsplit(':').next());
    names.filter(|name| {
        name.starts_with(|c: char| !c.is_ascii_digit())
            && PLAIN_WORDS.split_whitespace().all(|plain| plain != *name)
    })
}

/// Libraries put the operation first and the tile sizes after it.
fn cut(name: &str) -> String {
    match name.char_indices().nth(LONGEST_SHOWN) {
        Some((end, _)) => format!("{}…", &name[..end]),
        None => name.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::short_name;

    #[test]
    fn the_telling_part_of_a_name_stays() {
        let cases = [
            ("scale<float>(float*)", "scale<float>(float*)"),
            (
                "void at::native::vectorized_elementwise_kernel<4, at::native::CUDAFunctor_add<float>, std::array<char*, 3ul> >(int, at::native::CUDAFunctor_add<float>, std::array<char*, 3ul>)",
                "vectorized_elementwise_kernel<CUDAFunctor_add>",
            ),
            (
                "void at::native::elementwise_kernel<128, 2, at::native::gpu_kernel_impl_nocast<at::native::direct_copy_kernel_cuda(at::TensorIteratorBase&)::{lambda()#3}::operator()() const::{lambda(float)#1}>(at::TensorIteratorBase&)::{lambda(int)#1}>(int)",
                "elementwise_kernel<direct_copy_kernel_cuda>",
            ),
            (
                "void at::native::(anonymous namespace)::layer_norm_kernel(long, float const*, Options)",
                "layer_norm_kernel",
            ),
        ];
        for (whole, short) in cases {
            assert_eq!(short_name(whole).as_deref().unwrap_or(whole), short);
        }
        assert_eq!(short_name(&"é".repeat(200)), Some("é".repeat(100) + "…"));
    }
}
