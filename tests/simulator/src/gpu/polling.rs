//! Tells a wave that polls from one that works.
//!
//! Registers cannot tell: RCCL's polling loops count their spins, and not all of them sleep. But a
//! polling loop makes the same reads again and again, and writes nothing but its stack. So a wave
//! remembers the reads since it last wrote memory. If it jumps back after repeating one, or after a
//! sleep, it is taken to poll, and its turn ends. A wrong guess only costs a wave the rest of a
//! turn.

/// A loop that polls with more reads than this is taken for work.
const REMEMBERED_READS: usize = 48;

#[derive(Default)]
pub struct Polling {
    reads: Vec<Read>,
    /// Whether the wave has repeated a read, or slept, since it last did something new.
    repeating: bool,
    /// Whether the wave has been caught polling, and has done nothing new since.
    spinning: bool,
}

#[derive(PartialEq)]
struct Read {
    pc: u64,
    address: u64,
    lanes: u64,
}

impl Polling {
    pub fn note_read(&mut self, pc: u64, address: u64, lanes: u64) {
        let read = Read { pc, address, lanes };
        self.repeating = self.reads.contains(&read);
        if !self.repeating {
            self.spinning = false;
            if self.reads.len() == REMEMBERED_READS {
                self.reads.clear();
            }
            self.reads.push(read);
        }
    }

    pub fn note_sleep(&mut self) {
        self.repeating = true;
    }

    /// The wave wrote memory that others can read, or ran for longer than a polling loop is.
    pub fn note_work(&mut self) {
        self.reads.clear();
        self.repeating = false;
        self.spinning = false;
    }

    /// Whether the wave, which has just jumped back, should give up its turn.
    #[inline]
    pub fn yields_at_loop(&mut self) -> bool {
        std::mem::take(&mut self.repeating)
    }

    pub fn note_yield(&mut self) {
        self.spinning = true;
    }

    pub fn is_spinning(&self) -> bool {
        self.spinning
    }
}
