//! The CUDA back end. NVIDIA's libraries are loaded when a [`Gpu`] is opened, so one binary serves every node.
//!
//! Products run on tensor cores through cuBLASLt, in TF32. Everything else is in `kernels/cuda`, in `f32`.

#![expect(unsafe_code, reason = "the compiler cannot check a kernel's arguments")]

mod backend;
mod compile;
mod error;
mod gpu;
mod launches;
mod segments;
mod stream;

use std::sync::Arc;

pub use compile::{Compiled, compile};
use cudarc::{cublaslt::CudaBlasLT, driver::CudaSlice};
pub use error::CudaError;
pub use gpu::Gpu;

/// One stream of work on a [`Gpu`]. Several overlap their copies with each other's kernels.
pub struct Cuda {
    stream: stream::Stream,
    cublas: CudaBlasLT,
    kernels: Arc<gpu::Kernels>,
}

/// It belongs to the [`Cuda`] that made it. Others may read it after [`Cuda::wait`].
pub struct Matrix {
    /// At least `rows × columns`.
    buffer: CudaSlice<f32>,
    rows: usize,
    columns: usize,
}

impl Matrix {
    fn shape(&self) -> (usize, usize) {
        (self.rows, self.columns)
    }
}

pub struct Adjacency {
    nodes: usize,
    edges: usize,
    owners: CudaSlice<u32>,
    /// Segments, and how many.
    parts: (CudaSlice<u32>, usize),
    hubs: (CudaSlice<u32>, usize),
    /// The nodes' rows and those of the hubs' parts.
    rows: usize,
}

impl Cuda {
    pub fn new(gpu: &Gpu) -> Result<Self, CudaError> {
        let stream = stream::Stream::new(gpu)?;
        Ok(Self { cublas: CudaBlasLT::new(stream.raw.clone())?, stream, kernels: gpu.kernels.clone() })
    }

    /// Until all that was queued is done.
    pub fn wait(&self) -> Result<(), CudaError> {
        self.stream.wait()
    }

    fn blank(&self, rows: usize, columns: usize) -> Result<Matrix, CudaError> {
        Ok(Matrix { buffer: self.stream.allocate(rows * columns)?, rows, columns })
    }
}
