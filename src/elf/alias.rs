//! Writes an *alias*: a library with no code, which makes the loader answer one name with another
//! library.
//!
//! Before glibc opens a file, it compares the name that was asked for, even a path, with the sonames
//! of what is loaded. An alias has that name as its soname, and needs the other library, in which
//! the loader and `dlsym` then find each symbol.

use anyhow::{Result, ensure};
use object::elf;

/// The file ends in two fields of this size, padded with NUL: the target, and then the name.
pub const FIELD_BYTES: usize = 4096;

const HEADER_BYTES: u64 = 64;
const SEGMENT_BYTES: u64 = 56;
const SYMBOL_BYTES: u64 = 24;
const DYNAMIC_AT: u64 = HEADER_BYTES + 3 * SEGMENT_BYTES;
const DYNAMIC_BYTES: u64 = 8 * 16;
const HASH_AT: u64 = DYNAMIC_AT + DYNAMIC_BYTES;
const SYMBOLS_AT: u64 = HASH_AT + 16;
const STRINGS_AT: u64 = SYMBOLS_AT + SYMBOL_BYTES;
/// A string table starts with the empty string.
const STRINGS_BYTES: u64 = 1 + 2 * FIELD_BYTES as u64;
/// The largest page of any kernel that ROCm runs on.
const PAGE_BYTES: u64 = 1 << 16;

/// An alias for the kind of CPU that `machine` names.
pub fn write(machine: u16, name: &str, target: &str) -> Result<Vec<u8>> {
    let mut file = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    let mut put = |bytes: usize, values: &[u64]| {
        for value in values {
            file.extend(&value.to_le_bytes()[..bytes]);
        }
    };
    // The type, CPU and version; no entry point, the segments' place, no sections; no flags; sizes.
    put(2, &[elf::ET_DYN.0.into(), machine.into()]);
    put(4, &[1]);
    put(8, &[0, HEADER_BYTES, 0]);
    put(4, &[0]);
    put(2, &[HEADER_BYTES, SEGMENT_BYTES, 3, 0, 0, 0]);
    for (kind, start, size, alignment) in [
        (elf::PT_LOAD, 0, STRINGS_AT + STRINGS_BYTES, PAGE_BYTES),
        (elf::PT_DYNAMIC, DYNAMIC_AT, DYNAMIC_BYTES, 8),
        (elf::PT_GNU_STACK, 0, 0, 16),
    ] {
        put(4, &[kind.0.into(), (elf::PF_R.0 | elf::PF_W.0).into()]);
        put(8, &[start, start, start, size, size, alignment]);
    }
    for (tag, value) in [
        (elf::DT_NEEDED, 1),
        (elf::DT_SONAME, 1 + FIELD_BYTES as u64),
        (elf::DT_HASH, HASH_AT),
        (elf::DT_SYMTAB, SYMBOLS_AT),
        (elf::DT_SYMENT, SYMBOL_BYTES),
        (elf::DT_STRTAB, STRINGS_AT),
        (elf::DT_STRSZ, STRINGS_BYTES),
        (elf::DT_NULL, 0),
    ] {
        put(8, &[tag.0 as u64, value]);
    }
    // A hash table with one empty bucket, the null symbol, and the empty string.
    put(4, &[1, 1, 0, 0]);
    put(8, &[0, 0, 0]);
    put(1, &[0]);
    for text in [target, name] {
        ensure!(text.len() < FIELD_BYTES, "{text} is too long for a library");
        file.extend(text.bytes());
        file.resize(file.len() + FIELD_BYTES - text.len(), 0);
    }
    Ok(file)
}

/// Whether `data` is what `write` makes of this name and target.
pub fn is_alias(data: &[u8], name: &str, target: &str) -> bool {
    super::machine(data)
        .is_some_and(|machine| write(machine, name, target).is_ok_and(|alias| alias == data))
}
