//! Tests that run the text of instructions, and so need no LLVM.
//! The expected values are worked out from the definitions in AMD's manuals.

mod decoding;
mod late_stores;
mod memory;
mod scalar;
mod scheduling;
mod start;
mod vector;

use super::memory::{GlobalMemory, Lds, Memory, STACK_RESOURCE};
use super::wave::{EXEC, Wave, split};
use super::{AddressSpace, Disassembler, Dispatch, Fault, Interpreter, Options, Processor};
use super::{Progress, Region, isa};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

// The places of things in the one buffer that a test has.
const PACKET: u64 = 0x7f00_0000_0000;
const DESCRIPTOR: u64 = PACKET + 0x40;
const CODE: u64 = PACKET + 0x100;
/// The kernel's arguments, which tests also use for their data.
const DATA: u64 = PACKET + 0x1000;
const END: u64 = PACKET + 0x3000;

struct Buffer(Vec<AtomicU32>);

impl Buffer {
    fn new() -> Self {
        Self(
            (PACKET..END)
                .step_by(4)
                .map(|_| AtomicU32::new(0))
                .collect(),
        )
    }

    fn words(&self, address: u64) -> &[AtomicU32] {
        &self.0[(address - PACKET) as usize / 4..]
    }

    fn write(&self, address: u64, words: &[u32]) {
        for (place, &word) in self.words(address).iter().zip(words) {
            place.store(word, SeqCst);
        }
    }

    fn read<const COUNT: usize>(&self, address: u64) -> [u32; COUNT] {
        std::array::from_fn(|index| self.words(address)[index].load(SeqCst))
    }
}

impl AddressSpace for Buffer {
    fn region(&self, address: u64) -> Result<Region, String> {
        let host = self.0.as_ptr().cast_mut().cast();
        let region = Region {
            address: PACKET,
            size: END - PACKET,
            host,
        };
        (PACKET..END)
            .contains(&address)
            .then_some(region)
            .ok_or("nothing is there".into())
    }

    fn function_at(&self, address: u64) -> Option<String> {
        Some(format!("kernel+{}", address.checked_sub(CODE)?))
    }
}

fn lines(program: &str) -> impl Iterator<Item = &str> {
    program
        .split(['\n', ';'])
        .map(str::trim)
        .filter(|line| !line.is_empty())
}

/// One wave, with 64 bytes of stack and 1024 of LDS. `v0` holds the numbers of the lanes, `s[0:3]`
/// the stack's resource, and `s[4:5]` the address `DATA`.
struct Bench {
    processor: Processor,
    wave: Wave,
    lds: Lds,
    buffer: Buffer,
}

impl Bench {
    fn new(processor: Processor) -> Self {
        let mut wave = Wave::new(0, processor.wave_size() as usize, 512, 64);
        wave.vectors.push(std::array::from_fn(|lane| lane as u32));
        wave.scalars[..4].copy_from_slice(&STACK_RESOURCE);
        wave.set_pair(4, DATA);
        wave.set_mask(EXEC, u64::MAX);
        Self {
            processor,
            wave,
            lds: Lds::new(1024),
            buffer: Buffer::new(),
        }
    }

    fn try_run(&mut self, program: &str) -> anyhow::Result<()> {
        let global = &GlobalMemory::new(&self.buffer);
        let mut memory = Memory {
            global,
            lds: &mut self.lds,
            late_stores: None,
        };
        for line in lines(program) {
            isa::decode(self.processor, line)?.execute(&mut self.wave, &mut memory)?;
        }
        Ok(())
    }

    #[track_caller]
    fn run(&mut self, program: &str) -> &mut Self {
        if let Err(error) = self.try_run(program) {
            panic!("{program}: {error:#}");
        }
        self
    }

    #[track_caller]
    fn error(&mut self, program: &str) -> String {
        format!("{:#}", self.try_run(program).expect_err(program))
    }

    /// A lane of consecutive registers.
    fn lane<const COUNT: usize>(&self, first: usize, lane: usize) -> [u32; COUNT] {
        std::array::from_fn(|index| self.wave.vectors[first + index][lane])
    }
}

/// Takes a word of code for the number of a line.
struct Listing(Vec<String>);

impl Disassembler for Listing {
    fn disassemble(&self, code: &[u8]) -> Option<(String, usize)> {
        let number = u32::from_le_bytes(*code.first_chunk()?).checked_sub(1)?;
        Some((self.0.get(number as usize)?.clone(), 4))
    }
}

/// A kernel to dispatch. By default `s[0:1]` holds the address `DATA`, and `s2` the group's id.
#[derive(Clone, Copy)]
struct Launch {
    processor: Processor,
    seed: u64,
    late_stores: bool,
    grid: [u32; 3],
    group: [u32; 3],
    resources2: u32,
    properties: u32,
}

impl Launch {
    fn new(processor: Processor, waves: u32) -> Self {
        let size = [waves * processor.wave_size(), 1, 1];
        let wave32 = u32::from(processor.is_rdna()) << 10;
        Self {
            processor,
            seed: 0,
            late_stores: false,
            grid: size,
            group: size,
            resources2: 2 << 1 | 1 << 7,
            properties: 1 << 3 | wave32,
        }
    }

    fn start(&self, program: &str) -> Running {
        self.try_start(program, &[]).unwrap()
    }

    fn try_start(&self, program: &str, data: &[u32]) -> Result<Running, Fault> {
        let listing: Vec<String> = lines(program).map(String::from).collect();
        let buffer = Buffer::new();
        let [x, y, z] = self.group;
        let (stack_size, lds_size) = (64, 256);
        buffer.write(PACKET + 4, &[x | y << 16, z]);
        buffer.write(PACKET + 12, &self.grid);
        buffer.write(PACKET + 24, &[stack_size, lds_size]);
        buffer.write(PACKET + 32, &[split(DESCRIPTOR), split(DATA)].concat());
        buffer.write(DESCRIPTOR + 16, &split(CODE - DESCRIPTOR));
        // Two granules of vector registers, and no accumulators.
        buffer.write(DESCRIPTOR + 44, &[3, 1, self.resources2, self.properties]);
        buffer.write(CODE, &Vec::from_iter(1..=listing.len() as u32));
        buffer.write(DATA, data);

        let Self {
            processor,
            seed,
            late_stores,
            ..
        } = *self;
        let options = Options {
            processor,
            seed,
            late_stores,
            llvm: "".into(),
        };
        let mut interpreter = Interpreter::with_disassembler(options, Box::new(Listing(listing)));
        let dispatch = interpreter.start(PACKET, 0, &buffer)?;
        Ok(Running {
            interpreter,
            dispatch,
            buffer,
        })
    }
}

struct Running {
    interpreter: Interpreter,
    dispatch: Dispatch,
    buffer: Buffer,
}

impl Running {
    fn step(&mut self) -> Result<Progress, Fault> {
        self.interpreter.step(&mut self.dispatch, &self.buffer)
    }

    /// Steps until the dispatch is done or waits.
    fn settle(&mut self) -> Result<Progress, Fault> {
        for _ in 0..10_000 {
            match self.step()? {
                Progress::Worked => {}
                settled => return Ok(settled),
            }
        }
        panic!("the waves neither end nor wait");
    }

    #[track_caller]
    fn finish(mut self) -> Buffer {
        assert_eq!(self.settle().unwrap(), Progress::Done);
        self.buffer
    }
}
