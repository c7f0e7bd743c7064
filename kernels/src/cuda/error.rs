use cudarc::{cublaslt::result::CublasError, driver::DriverError, nvrtc::result::NvrtcError};

#[derive(Debug, thiserror::Error)]
pub enum CudaError {
    #[error("the CUDA driver (libcuda) is not here: this machine has no NVIDIA GPU, or the container was given none")]
    NoDriver,
    #[error("the CUDA library {0} is not here: use the CUDA variant of the image, or add it to LD_LIBRARY_PATH")]
    NoLibrary(&'static str),
    #[error("the CUDA driver has no usable GPU: {0}")]
    NoDevice(DriverError),
    #[error("the {name} has CUDA compute capability {major}.{minor}, and Spoor needs 8.0 (A100) or later")]
    TooOld { name: String, major: i32, minor: i32 },
    #[error("the CUDA kernels do not compile: {0}")]
    Compilation(String),
    #[error("the CUDA back end cannot take {0}")]
    Shape(&'static str),
    #[error("the CUDA driver failed: {0}")]
    Driver(#[from] DriverError),
    #[error("CUDA's compiler failed: {0}")]
    Nvrtc(#[from] NvrtcError),
    #[error("cuBLASLt failed: {0}")]
    Cublas(#[from] CublasError),
    #[error("CUDA's matrix product failed ({product}): {cause}")]
    Product { product: String, cause: CublasError },
}

pub(super) fn require(holds: bool, otherwise: &'static str) -> Result<(), CudaError> {
    if holds { Ok(()) } else { Err(CudaError::Shape(otherwise)) }
}

/// cudarc panics when it first needs a library that is absent, so each is looked for beforehand.
#[cfg(not(feature = "linked-cuda"))]
pub(super) fn find(library: Library) -> Result<(), CudaError> {
    let (is_present, error): (unsafe fn() -> bool, _) = match library {
        Library::Driver => (cudarc::driver::sys::is_culib_present, CudaError::NoDriver),
        Library::Nvrtc => (cudarc::nvrtc::sys::is_culib_present, CudaError::NoLibrary("libnvrtc")),
        Library::Cublas => (cudarc::cublaslt::sys::is_culib_present, CudaError::NoLibrary("libcublasLt")),
    };
    // SAFETY: this only loads one of NVIDIA's libraries.
    if unsafe { is_present() } { Ok(()) } else { Err(error) }
}

/// The program would not have started without it.
#[cfg(feature = "linked-cuda")]
pub(super) fn find(_: Library) -> Result<(), CudaError> {
    Ok(())
}

pub(super) enum Library {
    Driver,
    Nvrtc,
    Cublas,
}
