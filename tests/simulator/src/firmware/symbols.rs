//! The names of kernels and functions.
//!
//! The runtime loads a code object's segments, which hold the names of its kernels but not those of
//! its other functions. For those, the original is found as a debugger finds it: in a list whose
//! address the runtime gives to the driver.

use super::bus::Bus;
use crate::mapping::PAGE;
use anyhow::{Context, Error, Result};
use object::{
    LittleEndian, Object, ObjectSymbol, SymbolKind,
    elf::{self, FileHeader64, Sym64},
    pod,
    read::elf::{Dyn, ElfFile64, FileHeader, ProgramHeader},
};
use std::{
    cell::RefCell,
    collections::BTreeMap,
    ffi::{CStr, OsString},
    fs::File,
    ops::Range,
    os::unix::{ffi::OsStringExt, fs::FileExt},
    path::PathBuf,
    rc::Rc,
    sync::atomic::Ordering::SeqCst,
};

const OWN_MEMORY: &str = "/proc/self/mem";

struct Function {
    name: String,
    /// Offsets from the start of the code object.
    code: Range<u64>,
}

#[derive(Default)]
pub struct Symbols {
    /// By the address of the kernel's descriptor.
    kernels: BTreeMap<u64, Option<Rc<str>>>,
    /// By the address of the code object.
    functions: RefCell<BTreeMap<u64, Vec<Function>>>,
}

impl Symbols {
    pub fn forget(&mut self, range: &Range<u64>) {
        self.kernels.retain(|address, _| !range.contains(address));
        self.functions
            .get_mut()
            .retain(|address, _| !range.contains(address));
    }

    /// None for bare code, which is in no code object.
    pub fn kernel_name(&mut self, bus: &Bus, descriptor: u64) -> Result<Option<Rc<str>>> {
        if let Some(name) = self.kernels.get(&descriptor) {
            return Ok(name.clone());
        }
        let name = match code_object(bus, descriptor)? {
            None => None,
            Some((base, image)) => {
                let symbol = dynamic_symbol(image, descriptor - base);
                let symbol = symbol.with_context(|| format!("no kernel is at {descriptor:#x}"))?;
                Some(demangle(symbol.trim_end_matches(".kd")).into())
            }
        };
        self.kernels.insert(descriptor, name.clone());
        Ok(name)
    }

    pub fn function_at(&self, bus: &Bus, address: u64) -> Option<String> {
        let (base, _) = code_object(bus, address).ok()??;
        let list = bus.driver.code_object_list.load(SeqCst);
        let mut known = self.functions.borrow_mut();
        let functions = known
            .entry(base)
            .or_insert_with(|| read_functions(list, base).unwrap_or_default());
        let offset = address - base;
        let function = functions
            .iter()
            .find(|function| function.code.contains(&offset))?;
        Some(format!(
            "{}+{:#x}",
            demangle(&function.name),
            offset - function.code.start
        ))
    }
}

fn demangle(name: &str) -> String {
    let symbol = cpp_demangle::Symbol::new(name)
        .ok()
        .filter(|_| name.starts_with("_Z"));
    symbol
        .and_then(|symbol| symbol.demangle().ok())
        .unwrap_or_else(|| name.to_owned())
}

/// The address and the loaded bytes of the code object that holds an address.
fn code_object(bus: &Bus, address: u64) -> Result<Option<(u64, &[u8])>> {
    let (region, _) = bus.translate(address).map_err(Error::msg)?;
    let bytes = bus.bytes(region.address, region.size)?;
    let pages = (0..=(address - region.address) / PAGE).rev();
    let mut images = pages.map(|page| {
        (
            region.address + page * PAGE,
            &bytes[(page * PAGE) as usize..],
        )
    });
    Ok(images.find(|(_, image)| image.starts_with(&elf::ELFMAG)))
}

fn dynamic_symbol(image: &[u8], value: u64) -> Option<&str> {
    let endian = LittleEndian;
    let header = FileHeader64::<LittleEndian>::parse(image).ok()?;
    let segments = header.program_headers(endian, image).ok()?;
    let dynamic = segments
        .iter()
        .find(|segment| segment.p_type(endian) == elf::PT_DYNAMIC)?;
    let entries = image.get(dynamic.p_vaddr(endian) as usize..)?;
    let count = dynamic.p_memsz(endian) as usize / size_of::<elf::Dyn64<LittleEndian>>();
    let (entries, _) = pod::slice_from_bytes::<elf::Dyn64<LittleEndian>>(entries, count).ok()?;
    let table = |tag| {
        let entry = entries.iter().find(|entry| entry.d_tag(endian) == tag)?;
        Some(entry.d_val(endian) as usize)
    };
    // The table's length is not stated, but the linker puts the names after it.
    let names = table(elf::DT_STRTAB)?;
    let symbols = image.get(table(elf::DT_SYMTAB)?..names)?;
    let count = symbols.len() / size_of::<Sym64<LittleEndian>>();
    let (symbols, _) = pod::slice_from_bytes::<Sym64<LittleEndian>>(symbols, count).ok()?;
    let symbol = symbols
        .iter()
        .find(|symbol| symbol.st_value.get(endian) == value)?;
    let name = image.get(names + symbol.st_name.get(endian) as usize..)?;
    CStr::from_bytes_until_nul(name).ok()?.to_str().ok()
}

/// The list is an `r_debug` of `link.h`. It is read through a file, so that a pointer that has
/// gone stale gives an error and not a crash.
fn read_functions(list: u64, base: u64) -> Option<Vec<Function>> {
    let memory = File::open(OWN_MEMORY).ok()?;
    let pointer = |address: u64| {
        let mut bytes = [0; 8];
        memory.read_exact_at(&mut bytes, address).ok()?;
        Some(u64::from_le_bytes(bytes))
    };
    let (r_map, l_name, l_next) = (8, 8, 24);
    let mut entry = pointer(list + r_map)?;
    while pointer(entry)? != base {
        entry = pointer(entry + l_next)?;
    }
    let mut uri = [0; PAGE as usize];
    memory.read_at(&mut uri, pointer(entry + l_name)?).ok()?;
    let (path, offset, size) = parse_uri(CStr::from_bytes_until_nul(&uri).ok()?.to_str().ok()?)?;

    let file = File::open(path).ok()?;
    let mut bytes = vec![0; size.or(file.metadata().ok().map(|file| file.len()))? as usize];
    file.read_exact_at(&mut bytes, offset).ok()?;
    let original = ElfFile64::<LittleEndian>::parse(&*bytes).ok()?;
    let symbols = original.symbols().chain(original.dynamic_symbols());
    let functions = symbols
        .filter(|symbol| symbol.kind() == SymbolKind::Text)
        .map(|symbol| {
            Some(Function {
                name: symbol.name().ok()?.to_owned(),
                code: symbol.address()..symbol.address() + symbol.size(),
            })
        });
    functions.collect()
}

/// A file, an offset and a size, from a "code object URI" of LLVM's AMDGPU guide.
fn parse_uri(uri: &str) -> Option<(PathBuf, u64, Option<u64>)> {
    let number = |text: &str| match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => text.parse().ok(),
    };
    let (place, offset, size) = match uri.split_once("#offset=") {
        None => (uri, 0, None),
        Some((place, range)) => {
            let (offset, size) = range.split_once("&size=")?;
            (place, number(offset)?, Some(number(size)?))
        }
    };
    if place.starts_with("memory://") {
        return Some((OWN_MEMORY.into(), offset, size));
    }
    let mut parts = place.strip_prefix("file://")?.split('%');
    let mut path = parts.next()?.as_bytes().to_vec();
    for part in parts {
        let (escape, rest) = part.split_at_checked(2)?;
        path.push(u8::from_str_radix(escape, 16).ok()?);
        path.extend(rest.bytes());
    }
    Some((OsString::from_vec(path).into(), offset, size))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_uri_names_a_part_of_a_file_or_of_memory() {
        let part = parse_uri("file:///a%20b/lib%2b.so#offset=4096&size=77");
        assert_eq!(part, Some(("/a b/lib+.so".into(), 4096, Some(77))));
        assert_eq!(parse_uri("file:///code"), Some(("/code".into(), 0, None)));
        let memory = parse_uri("memory://12#offset=0x7f00&size=9");
        assert_eq!(memory, Some((OWN_MEMORY.into(), 0x7f00, Some(9))));
        assert_eq!(parse_uri("file:///a%2"), None);
    }

    #[test]
    fn only_mangled_names_are_demangled() {
        assert_eq!(demangle("_Z3addPfi"), "add(float*, int)");
        assert_eq!(demangle("f"), "f");
    }

    #[test]
    fn bare_code_has_no_name_and_a_broken_code_object_is_an_error() {
        let bus = Bus::for_test(&[0x1000, 0x2000]);
        bus.fill(0x2000, 4, &elf::ELFMAG).unwrap();
        let mut symbols = Symbols::default();
        assert_eq!(symbols.kernel_name(&bus, 0x1040).unwrap(), None);
        assert!(symbols.kernel_name(&bus, 0x2040).is_err());
    }
}
