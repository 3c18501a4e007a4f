//! Decoded instructions, kept by their address and by their encoding.
//!
//! Decoding takes a hundred times as long as executing. Each GPU has its own copy of a library,
//! whose functions are much alike, so most addresses hold an encoding that has been seen before.

use super::isa::{self, Instruction};
use super::{Processor, memory::GlobalMemory};
use anyhow::{Context, Result, ensure};
use std::{cell::OnceCell, collections::HashMap, rc::Rc};

const PAGE_SIZE: u64 = 4096;
/// Instructions are one, two or three words of four bytes.
const WORD: usize = 4;
const LONGEST_INSTRUCTION: usize = 3 * WORD;

pub trait Disassembler {
    /// The text and the size of the first instruction, if that is a valid one.
    fn disassemble(&self, code: &[u8]) -> Option<(String, usize)>;
}

pub struct Decoded {
    pub instruction: Instruction,
    pub size: u64,
    pub text: String,
}

pub struct Page {
    start: u64,
    slots: [OnceCell<Rc<Decoded>>; PAGE_SIZE as usize / WORD],
}

impl Page {
    #[inline]
    pub fn holds(&self, address: u64) -> bool {
        address.wrapping_sub(self.start) < PAGE_SIZE
    }
}

pub struct Code {
    processor: Processor,
    disassembler: Box<dyn Disassembler>,
    pages: HashMap<u64, Rc<Page>>,
    by_encoding: HashMap<Box<[u8]>, Rc<Decoded>>,
}

impl Code {
    pub fn new(processor: Processor, disassembler: Box<dyn Disassembler>) -> Self {
        Self {
            processor,
            disassembler,
            pages: HashMap::new(),
            by_encoding: HashMap::new(),
        }
    }

    pub fn forget(&mut self, address: u64, size: u64) {
        let end = address.saturating_add(size);
        self.pages
            .retain(|&start, _| start >= end || start.saturating_add(PAGE_SIZE) <= address);
    }

    pub fn page(&mut self, address: u64) -> Rc<Page> {
        let start = address - address % PAGE_SIZE;
        let empty = || {
            let slots = std::array::from_fn(|_| OnceCell::new());
            Rc::new(Page { start, slots })
        };
        self.pages.entry(start).or_insert_with(empty).clone()
    }

    /// The instruction at an address that the page holds.
    #[inline]
    pub fn fetch<'a>(
        &mut self,
        page: &'a Page,
        address: u64,
        global: &GlobalMemory,
    ) -> Result<&'a Decoded> {
        let slot = &page.slots[(address % PAGE_SIZE) as usize / WORD];
        if let Some(decoded) = slot.get() {
            return Ok(decoded);
        }
        let decoded = self.decode(address, global)?;
        Ok(slot.get_or_init(|| decoded))
    }

    #[cold]
    fn decode(&mut self, address: u64, global: &GlobalMemory) -> Result<Rc<Decoded>> {
        ensure!(
            address.is_multiple_of(WORD as u64),
            "a jump to the odd address {address:#x}"
        );
        let region = global.region(address)?;
        let available = (region.address + region.size - address) as usize;
        let mut buffer = [0; LONGEST_INSTRUCTION];
        let bytes = &mut buffer[..available.min(LONGEST_INSTRUCTION)];
        global.read(address, bytes)?;

        // No encoding begins with a shorter one, so at most one length can match.
        let mut sizes = (WORD..=bytes.len()).step_by(WORD);
        if let Some(known) = sizes.find_map(|size| self.by_encoding.get(&bytes[..size])) {
            return Ok(known.clone());
        }
        let (text, size) = self
            .disassembler
            .disassemble(bytes)
            .with_context(|| format!("{bytes:02x?} is no instruction of {}", self.processor))?;
        let instruction = isa::decode(self.processor, &text)
            .with_context(|| format!("cannot interpret `{text}`"))?;
        let decoded = Rc::new(Decoded {
            instruction,
            size: size as u64,
            text,
        });
        self.by_encoding
            .insert(bytes[..size].into(), decoded.clone());
        Ok(decoded)
    }
}
