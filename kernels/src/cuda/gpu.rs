use std::sync::Arc;

use cudarc::{
    driver::{CudaContext, CudaFunction, result, sys},
    nvrtc::Ptx,
};

use super::{
    CudaError, compile,
    error::{Library, find},
};

/// The first visible GPU, with the kernels loaded. Work is queued on it through any number of [`Cuda`](super::Cuda).
#[derive(Clone)]
pub struct Gpu {
    name: String,
    pub(super) context: Arc<CudaContext>,
    pub(super) kernels: Arc<Kernels>,
}

pub(super) struct Kernels {
    pub combine: CudaFunction,
    pub layer_norm: CudaFunction,
    pub adaptive_norm: CudaFunction,
    pub project: CudaFunction,
    pub graph_attention: CudaFunction,
    pub edge_weights: CudaFunction,
    pub sequence_attention: CudaFunction,
}

impl Gpu {
    pub fn open() -> Result<Self, CudaError> {
        find(Library::Driver)?;
        let context = CudaContext::new(0).map_err(CudaError::NoDevice)?;
        let (name, (major, minor)) = (context.name()?, context.compute_capability()?);
        if major < 8 {
            return Err(CudaError::TooOld { name, major, minor });
        }
        find(Library::Cublas)?;
        // SAFETY: a matrix stays on the stream that made it, unless that stream has been waited for since.
        unsafe { context.disable_event_tracking() };
        if context.has_async_alloc() {
            // Buffers come from the driver's pool, which by default gives its memory back at every wait.
            let (attribute, mut keep) = (sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, u64::MAX);
            // SAFETY: the device is open, and this attribute is a `u64`.
            unsafe {
                let pool = result::device::get_default_mem_pool(context.cu_device())?;
                sys::cuMemPoolSetAttribute(pool, attribute, (&raw mut keep).cast()).result()?;
            }
        }

        let module = context.load_module(Ptx::from_binary(compile(10 * major + minor, &[])?.cubin))?;
        let kernels = Kernels {
            combine: module.load_function("combine")?,
            layer_norm: module.load_function("layer_norm")?,
            adaptive_norm: module.load_function("adaptive_norm")?,
            project: module.load_function("project")?,
            graph_attention: module.load_function("graph_attention")?,
            edge_weights: module.load_function("edge_weights")?,
            sequence_attention: module.load_function("sequence_attention")?,
        };
        Ok(Self { name, context, kernels: Arc::new(kernels) })
    }

    pub fn name(&self) -> &str {
        &self.name
    }
}
