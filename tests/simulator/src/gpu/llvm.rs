//! LLVM's disassembler, through its C interface.

use super::{Processor, code::Disassembler};
use anyhow::{Context, Result, ensure};
use libloading::Library;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::{path::Path, ptr::null};

type Handle = *const c_void;
type Create =
    unsafe extern "C" fn(*const c_char, *const c_char, Handle, c_int, Handle, Handle) -> Handle;
type Disassemble = unsafe extern "C" fn(Handle, *const u8, u64, u64, *mut u8, usize) -> usize;
type Dispose = unsafe extern "C" fn(Handle);

pub struct Llvm {
    context: Handle,
    disassemble: Disassemble,
    dispose: Dispose,
    _library: Library,
}

impl Llvm {
    pub fn open(path: &Path, processor: Processor) -> Result<Self> {
        Self::load(path, processor)
            .with_context(|| format!("cannot use the disassembler of {}", path.display()))
    }

    fn load(path: &Path, processor: Processor) -> Result<Self> {
        let name = CString::new(processor.to_string())?;
        // SAFETY: the types are those of llvm-c/Disassembler.h and llvm-c/Target.h, and the
        // library stays loaded for as long as its functions are kept.
        unsafe {
            let library = Library::new(path)?;
            for part in ["TargetInfo", "TargetMC", "Disassembler"] {
                let symbol = format!("LLVMInitializeAMDGPU{part}");
                library.get::<unsafe extern "C" fn()>(symbol.as_str())?();
            }
            let create = library.get::<Create>("LLVMCreateDisasmCPU")?;
            let triple = c"amdgcn-amd-amdhsa";
            let context = create(triple.as_ptr(), name.as_ptr(), null(), 0, null(), null());
            ensure!(!context.is_null(), "it does not know {processor}");
            Ok(Self {
                context,
                disassemble: *library.get("LLVMDisasmInstruction")?,
                dispose: *library.get("LLVMDisasmDispose")?,
                _library: library,
            })
        }
    }
}

impl Disassembler for Llvm {
    fn disassemble(&self, code: &[u8]) -> Option<(String, usize)> {
        let mut text = [0; 256];
        // SAFETY: both buffers are passed with their lengths.
        let size = unsafe {
            let (bytes, length) = (code.as_ptr(), code.len() as u64);
            (self.disassemble)(
                self.context,
                bytes,
                length,
                0,
                text.as_mut_ptr(),
                text.len(),
            )
        };
        let text = CStr::from_bytes_until_nul(&text).ok()?.to_str().ok()?;
        (size > 0).then(|| (text.trim().to_owned(), size))
    }
}

impl Drop for Llvm {
    fn drop(&mut self) {
        // SAFETY: the context came from this library, and is not used again.
        unsafe { (self.dispose)(self.context) }
    }
}
