//! Compiles the kernels with NVRTC, which needs no GPU.

use std::ffi::CString;

use cudarc::nvrtc::{result, sys};

use super::{
    CudaError,
    error::{Library, find},
};

const SOURCE: &str = concat!(
    include_str!("../../cuda/lanes.cuh"),
    include_str!("../../cuda/rows.cu"),
    include_str!("../../cuda/attention.cu"),
);

pub struct Compiled {
    /// Machine code, which unlike PTX also loads on a driver that is older than the compiler.
    pub cubin: Vec<u8>,
    /// The assembler's account of each kernel's registers and spills.
    pub log: String,
}

/// For a compute capability, such as 80 or 90, with any further options of NVRTC's.
pub fn compile(capability: i32, further: &[&str]) -> Result<Compiled, CudaError> {
    find(Library::Nvrtc)?;
    let source = CString::new(SOURCE).map_err(|error| CudaError::Compilation(error.to_string()))?;
    let program = Program(result::create_program(&source, Some(c"spoor.cu"))?);
    let options = [&format!("--gpu-architecture=sm_{capability}"), "--std=c++17", "-lineinfo", "--ptxas-options=-v"];
    // SAFETY: the program is alive, and each buffer has the size that NVRTC asked for.
    unsafe {
        let outcome = result::compile_program(program.0, &[&options, further].concat());
        let log = result::get_program_log(program.0)?;
        let log = String::from_utf8_lossy(bytemuck::cast_slice(&log)).trim_end_matches('\0').to_owned();
        outcome.map_err(|error| CudaError::Compilation(format!("{error}\n{log}")))?;
        let mut size = 0;
        sys::nvrtcGetCUBINSize(program.0, &mut size).result()?;
        let mut cubin = vec![0_u8; size];
        sys::nvrtcGetCUBIN(program.0, cubin.as_mut_ptr().cast()).result()?;
        Ok(Compiled { cubin, log })
    }
}

struct Program(sys::nvrtcProgram);

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: it is destroyed once. A failure here could only leak it.
        let _ = unsafe { result::destroy_program(self.0) };
    }
}
