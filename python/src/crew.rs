//! Copies host memory on several threads, to stage tensors at the link's rate.

use std::{
    num::NonZeroUsize,
    ptr, slice,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
    thread,
    time::Instant,
};

use pyo3::{exceptions::PyOSError, prelude::*};
use rayon::{ThreadPool, ThreadPoolBuilder};

/// Each thread takes the next piece that is left, so one that starts late holds up no other.
const PIECE_BYTES: usize = 256 << 10;
/// Waking the helpers takes as long as a small chunk's copy, so they wait this long for the next.
const AWAKE_MICROS: u64 = 1000;

/// The calling thread and its helpers.
#[pyclass(frozen)]
pub(crate) struct Crew {
    helpers: ThreadPool,
    threads: usize,
    made: Instant,
    /// In microseconds since it was made.
    awake_until: Arc<AtomicU64>,
}

#[pymethods]
impl Crew {
    #[new]
    fn new(threads: NonZeroUsize) -> PyResult<Self> {
        let helpers = ThreadPoolBuilder::new().num_threads((threads.get() - 1).max(1)).build();
        let helpers = helpers.map_err(|error| PyOSError::new_err(error.to_string()))?;
        Ok(Self {
            helpers,
            threads: threads.get(),
            made: Instant::now(),
            awake_until: Arc::default(),
        })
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
        if threads > 1 {
            self.keep_awake();
        }
    }

    fn keep_awake(&self) {
        let (made, until) = (self.made, Arc::clone(&self.awake_until));
        let now = move || made.elapsed().as_micros() as u64;
        let were_awake = now() < until.swap(now() + AWAKE_MICROS, Ordering::Relaxed);
        if !were_awake {
            self.helpers.spawn_broadcast(move |_| {
                while now() < until.load(Ordering::Relaxed) {
                    rayon::yield_now();
                    thread::yield_now();
                }
            });
        }
    }
}

/// The GPU reads lines at half its rate while a core's cache holds them, as it does after a plain copy.
#[cfg(target_arch = "x86_64")]
fn copy_past_caches(target: &mut [u8], source: &[u8]) {
    use std::arch::x86_64::{__m128i, _mm_loadu_si128, _mm_sfence, _mm_stream_si128};

    const LINE: usize = 64;
    const PAGE: usize = 4096;
    /// A core fetches ahead only within a page, so it reads faster from several in turn.
    const BLOCK: usize = 4 * PAGE;

    let start = target.as_ptr().align_offset(LINE).min(target.len());
    let end = start + (target.len() - start) / BLOCK * BLOCK;
    target[..start].copy_from_slice(&source[..start]);
    target[end..].copy_from_slice(&source[end..]);
    for block in (start..end).step_by(BLOCK) {
        for first in (block..block + PAGE).step_by(LINE) {
            for line in (0..BLOCK / PAGE).map(|page| first + page * PAGE) {
                let to: *mut __m128i = target[line..line + LINE].as_mut_ptr().cast();
                let from: *const __m128i = source[line..line + LINE].as_ptr().cast();
                for word in 0..LINE / size_of::<__m128i>() {
                    // SAFETY: both words lie in their lines, and the target's line is aligned.
                    unsafe { _mm_stream_si128(to.add(word), _mm_loadu_si128(from.add(word))) };
                }
            }
        }
    }
    // SAFETY: every x86-64 processor has this instruction.
    unsafe { _mm_sfence() };
}

#[cfg(not(target_arch = "x86_64"))]
fn copy_past_caches(target: &mut [u8], source: &[u8]) {
    target.copy_from_slice(source);
}
