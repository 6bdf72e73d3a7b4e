//! Facts about the CUDA device runtime.

/// The one function that ptxas refuses by name, for sm_90 and later.
pub const DEVICE_SYNCHRONIZE: &str = "cudaDeviceSynchronize";

pub const DEVICE_SYNCHRONIZE_ADVICE: &str =
    "move what must follow the child kernels into a kernel launched in `cudaStreamTailLaunch`";
