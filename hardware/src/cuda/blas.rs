//! Calls cuBLAS, which is loaded only if it is there, so that nothing else needs a toolkit.

use std::{
    ffi::{c_int, c_void},
    ptr,
};

use cust_raw::CUstream;
use lanecast_model::Precision;
use libloading::{Library, Symbol};

use crate::{
    driver::{Address, Multiplying, WORKSPACE_BYTES},
    error::Error,
};

/// The newest first.
const FILES: [&str; 3] = ["libcublas.so.13", "libcublas.so.12", "libcublas.so.11"];

// From `cublas_api.h` and `library_types.h`.
const AS_IT_IS: c_int = 0;
const TRANSPOSED: c_int = 1;
const DEFAULT_ALGORITHM: c_int = -1;
const COMPUTE_32F: c_int = 68;
const COMPUTE_64F: c_int = 70;
const REAL_32F: c_int = 0;
const REAL_64F: c_int = 1;
const REAL_16F: c_int = 2;
const REAL_16BF: c_int = 14;

type Handle = *mut c_void;
type Create = unsafe extern "C" fn(*mut Handle) -> c_int;
type Destroy = unsafe extern "C" fn(Handle) -> c_int;
type SetStream = unsafe extern "C" fn(Handle, CUstream) -> c_int;
type SetWorkspace = unsafe extern "C" fn(Handle, Address, usize) -> c_int;
#[rustfmt::skip]
type Gemm = unsafe extern "C" fn(
    Handle, c_int, c_int, c_int, c_int, c_int,
    *const c_void, Address, c_int, c_int, Address, c_int, c_int,
    *const c_void, Address, c_int, c_int,
    c_int, c_int,
) -> c_int;

/// The library, with a handle in the context that was current when it was loaded.
pub(super) struct Blas {
    library: Library,
    handle: Handle,
}

// SAFETY: a handle may be used from any thread, by one at a time.
unsafe impl Send for Blas {}

impl Blas {
    pub(super) fn load() -> Result<Self, Error> {
        // SAFETY: loading cuBLAS has no preconditions.
        let library = FILES.iter().find_map(|file| unsafe { Library::new(file) }.ok());
        let library = library.ok_or_else(|| Error::Blas("it was not found".into()))?;
        let mut blas = Self { library, handle: ptr::null_mut() };
        let mut handle = ptr::null_mut();
        // SAFETY: that is its type, and `handle` is a valid place for the result.
        unsafe { blas.call("cublasCreate_v2", |create: Symbol<Create>| create(&mut handle)) }?;
        blas.handle = handle;
        Ok(blas)
    }

    pub(super) fn multiply(&self, stream: CUstream, work: Multiplying) -> Result<(), Error> {
        let Multiplying { product, left, right, result, workspace } = work;
        let [m, n, k] = [product.m, product.n, product.k].map(|size| size as c_int);
        let (single, double) = ([1.0_f32, 0.0], [1.0_f64, 0.0]);
        let [in_single, in_double] = [
            single.each_ref().map(|factor| ptr::from_ref(factor).cast::<c_void>()),
            double.each_ref().map(|factor| ptr::from_ref(factor).cast()),
        ];
        let (data, sums, [one, zero]) = match product.precision {
            Precision::Fp64 => (REAL_64F, COMPUTE_64F, in_double),
            Precision::Fp32 => (REAL_32F, COMPUTE_32F, in_single),
            Precision::Fp16 => (REAL_16F, COMPUTE_32F, in_single),
            Precision::Bf16 => (REAL_16BF, COMPUTE_32F, in_single),
            Precision::Tf32 | Precision::Fp8 => {
                return Err(Error::Blas(format!("{} is not timed", product.precision)));
            }
        };
        let handle = self.handle;
        // SAFETY: those are their types, the stream is live and the regions are allocated.
        unsafe {
            self.call("cublasSetStream_v2", |set: Symbol<SetStream>| set(handle, stream))?;
            // Setting a stream forgets the workspace, without which a graph would allocate one.
            self.call("cublasSetWorkspace_v2", |set: Symbol<SetWorkspace>| {
                set(handle, workspace, WORKSPACE_BYTES as usize)
            })?;
            // cuBLAS stores by columns, so it computes the transpose of the result.
            self.call("cublasGemmEx", |gemm: Symbol<Gemm>| {
                gemm(
                    handle,
                    TRANSPOSED,
                    AS_IT_IS,
                    n,
                    m,
                    k,
                    one,
                    right,
                    data,
                    k,
                    left,
                    data,
                    k,
                    zero,
                    result,
                    data,
                    n,
                    sums,
                    DEFAULT_ALGORITHM,
                )
            })
        }
    }

    /// `Function` must be the type of the function of that `name`.
    unsafe fn call<Function>(
        &self,
        name: &str,
        call: impl FnOnce(Symbol<Function>) -> c_int,
    ) -> Result<(), Error> {
        // SAFETY: the caller vouches for the type.
        let function = unsafe { self.library.get(name.as_bytes()) };
        match call(function.map_err(|missing| Error::Blas(missing.to_string()))?) {
            0 => Ok(()),
            status => Err(Error::Blas(format!("{name} gave status {status}"))),
        }
    }
}

impl Drop for Blas {
    fn drop(&mut self) {
        // SAFETY: that is its type, and it refuses a null handle.
        let _ = unsafe {
            self.call("cublasDestroy_v2", |destroy: Symbol<Destroy>| destroy(self.handle))
        };
    }
}
