//! A queue of copies and launches. Nothing waits for the GPU until a result is read.

use std::{
    cell::{Cell, RefCell},
    sync::Arc,
};

use bytemuck::Pod;
use cudarc::driver::{
    CudaFunction, CudaSlice, CudaStream, DeviceRepr, LaunchConfig, PinnedHostSlice, PushKernelArg, ValidAsZeroBits,
};

use super::{CudaError, Gpu, error::require};

/// `BLOCK` in lanes.cuh.
const BLOCK: u32 = 128;
/// Only a copy from page-locked memory runs at the bus's speed and beside kernels, so uploads pass through this much.
const STAGING_WORDS: usize = 8 << 20;
/// One chunk crosses the bus while the next is staged.
const CHUNK_WORDS: usize = 512 << 10;

/// What is on the GPU is made of these, as is a kernel's scalar.
pub(super) trait Word: Pod + DeviceRepr + ValidAsZeroBits {}
impl Word for f32 {}
impl Word for u32 {}

pub(super) enum Argument<'a> {
    Floats(Option<&'a CudaSlice<f32>>),
    Indices(Option<&'a CudaSlice<u32>>),
    Count(usize),
    Float(f32),
}

pub(super) struct Stream {
    pub raw: Arc<CudaStream>,
    staging: RefCell<PinnedHostSlice<u32>>,
    /// The words of `staging` that queued copies may still read.
    staged: Cell<usize>,
}

impl Stream {
    pub fn new(gpu: &Gpu) -> Result<Self, CudaError> {
        // SAFETY: no word is copied from it before it is written.
        let staging = unsafe { gpu.context.alloc_pinned(STAGING_WORDS) }?;
        Ok(Self { raw: gpu.context.new_stream()?, staging: RefCell::new(staging), staged: Cell::new(0) })
    }

    pub fn wait(&self) -> Result<(), CudaError> {
        self.raw.synchronize()?;
        self.staged.set(0);
        Ok(())
    }

    /// Its contents are left over from earlier work.
    pub fn allocate<T: Word>(&self, words: usize) -> Result<CudaSlice<T>, CudaError> {
        // SAFETY: any bits are a `Word`.
        Ok(unsafe { self.raw.alloc(words.max(1)) }?)
    }

    pub fn upload<T: Word>(&self, values: &[T]) -> Result<CudaSlice<T>, CudaError> {
        let mut buffer = self.allocate(values.len())?;
        let mut staging = self.staging.borrow_mut();
        let staging: &mut [T] = bytemuck::cast_slice_mut(staging.as_mut_slice()?);
        for (index, chunk) in values.chunks(CHUNK_WORDS).enumerate() {
            if self.staged.get() + chunk.len() > STAGING_WORDS {
                self.wait()?;
            }
            let staged = &mut staging[self.staged.replace(self.staged.get() + chunk.len())..][..chunk.len()];
            staged.copy_from_slice(chunk);
            self.raw.memcpy_htod(&*staged, &mut buffer.slice_mut(index * CHUNK_WORDS..))?;
        }
        Ok(buffer)
    }

    pub fn download(&self, buffer: &CudaSlice<f32>, count: usize) -> Result<Vec<f32>, CudaError> {
        let values = if count == 0 { Vec::new() } else { self.raw.clone_dtoh(&buffer.slice(..count))? };
        self.wait()?;
        Ok(values)
    }

    /// # Safety
    ///
    /// The arguments must be the kernel's parameters, and the buffers as long as the counts say.
    pub unsafe fn launch(
        &self,
        kernel: &CudaFunction,
        threads: usize,
        arguments: &[Argument],
    ) -> Result<(), CudaError> {
        require(threads <= i32::MAX as usize, "this many values at once")?;
        if threads == 0 {
            return Ok(());
        }
        let scalar = |argument: &Argument| match *argument {
            Argument::Count(count) => u32::try_from(count).map_err(|_| CudaError::Shape("this many values at once")),
            Argument::Float(value) => Ok(value.to_bits()),
            Argument::Floats(_) | Argument::Indices(_) => Ok(0),
        };
        let scalars = arguments.iter().map(scalar).collect::<Result<Vec<u32>, _>>()?;
        let mut launch = self.raw.launch_builder(kernel);
        for (argument, scalar) in arguments.iter().zip(&scalars) {
            match *argument {
                Argument::Floats(Some(buffer)) => launch.arg(buffer),
                Argument::Indices(Some(buffer)) => launch.arg(buffer),
                Argument::Floats(None) | Argument::Indices(None) => launch.arg(&0_u64),
                Argument::Count(_) | Argument::Float(_) => launch.arg(scalar),
            };
        }
        let grid_dim = ((threads as u32).div_ceil(BLOCK), 1, 1);
        // SAFETY: the caller's promise.
        unsafe { launch.launch(LaunchConfig { grid_dim, block_dim: (BLOCK, 1, 1), shared_mem_bytes: 0 }) }?;
        Ok(())
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // Copies may still be reading the staging memory. If waiting fails, the GPU has stopped anyway.
        let _ = self.wait();
    }
}
