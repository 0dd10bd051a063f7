//! Copies host memory on several threads, to stage tensors at the link's rate.

use std::{
    num::NonZeroUsize,
    ptr, slice,
    sync::{Mutex, PoisonError},
};

use pyo3::{exceptions::PyOSError, prelude::*};
use rayon::{ThreadPool, ThreadPoolBuilder};

/// Each thread takes the next piece that is left, so one that starts late holds up no other.
const PIECE_BYTES: usize = 128 << 10;

/// The calling thread and its helpers.
#[pyclass(frozen)]
pub(crate) struct Crew {
    helpers: ThreadPool,
    threads: usize,
}

#[pymethods]
impl Crew {
    #[new]
    fn new(threads: NonZeroUsize) -> PyResult<Self> {
        let helpers = ThreadPoolBuilder::new().num_threads((threads.get() - 1).max(1)).build();
        let helpers = helpers.map_err(|error| PyOSError::new_err(error.to_string()))?;
        Ok(Self { helpers, threads: threads.get() })
    }

    /// The addresses must be those of two separate blocks of `bytes`, which nothing else changes meanwhile.
    fn copy(&self, py: Python<'_>, target: usize, source: usize, bytes: NonZeroUsize) {
        // SAFETY: the only caller passes the memory of two dense tensors that it holds.
        let (target, source) = unsafe {
            (
                slice::from_raw_parts_mut(ptr::with_exposed_provenance_mut(target), bytes.get()),
                slice::from_raw_parts(ptr::with_exposed_provenance(source), bytes.get()),
            )
        };
        py.detach(|| self.share(target, source));
    }
}

impl Crew {
    fn share(&self, target: &mut [u8], source: &[u8]) {
        let threads = self.threads.min(source.len().div_ceil(PIECE_BYTES));
        let pieces = Mutex::new(target.chunks_mut(PIECE_BYTES).zip(source.chunks(PIECE_BYTES)));
        let next_piece = || pieces.lock().unwrap_or_else(PoisonError::into_inner).next();
        let work = || {
            while let Some((target, source)) = next_piece() {
                copy_past_caches(target, source);
            }
        };
        self.helpers.in_place_scope(|scope| {
            (1..threads).for_each(|_| scope.spawn(|_| work()));
            work();
        });
    }
}

/// The GPU reads lines at half its rate while a core's cache holds them, as it does after a plain copy.
#[cfg(target_arch = "x86_64")]
fn copy_past_caches(target: &mut [u8], source: &[u8]) {
    use std::arch::x86_64::{__m128i, _mm_loadu_si128, _mm_sfence, _mm_stream_si128};

    // SAFETY: any bytes are a valid word.
    let (head, words, tail) = unsafe { target.align_to_mut::<__m128i>() };
    let (source_head, rest) = source.split_at(head.len());
    let (source_words, source_tail) = rest.split_at(size_of_val(words));
    head.copy_from_slice(source_head);
    tail.copy_from_slice(source_tail);
    // SAFETY: each word is aligned and gets as many bytes, and the fence comes before any other use.
    unsafe {
        for (word, bytes) in words.iter_mut().zip(source_words.chunks_exact(size_of::<__m128i>())) {
            _mm_stream_si128(word, _mm_loadu_si128(bytes.as_ptr().cast()));
        }
        _mm_sfence();
    }
}

#[cfg(not(target_arch = "x86_64"))]
fn copy_past_caches(target: &mut [u8], source: &[u8]) {
    target.copy_from_slice(source);
}
