//! The bytes that one memory instruction touches.

use crate::gpu::wave::{Lanes, MAX_LANES};

pub type Addresses = [u64; MAX_LANES];

#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub addresses: &'a Addresses,
    /// The mask of the active lanes.
    pub lanes: u64,
    /// The bytes for each lane: 1, 2, 4, 8, 12 or 16.
    pub size: usize,
    /// The lowest address of an active lane.
    pub start: u64,
    /// The highest address of an active lane.
    pub last: u64,
}

impl<'a> Access<'a> {
    pub fn new(addresses: &'a Addresses, lanes: u64, size: usize) -> Self {
        let widen =
            |(start, last): (u64, u64), address: u64| (start.min(address), last.max(address));
        let (start, last) = match leading_lanes(lanes) {
            Some(count) => addresses[..count]
                .iter()
                .copied()
                .fold((u64::MAX, 0), widen),
            None => Lanes(lanes)
                .map(|lane| addresses[lane])
                .fold((u64::MAX, 0), widen),
        };
        Self {
            addresses,
            lanes,
            size,
            start,
            last,
        }
    }

    pub fn only(&self, lane: usize) -> Self {
        let address = self.addresses[lane];
        Self {
            lanes: 1 << lane,
            start: address,
            last: address,
            ..*self
        }
    }

    pub fn words(&self) -> usize {
        self.size.div_ceil(4)
    }

    pub fn end(&self) -> u64 {
        self.last.saturating_add(self.size as u64)
    }

    /// Whether all active lanes have the same address.
    pub fn is_uniform(&self) -> bool {
        self.start == self.last
    }

    /// Whether some byte belongs to both accesses.
    pub fn overlaps(&self, other: &Access) -> bool {
        let spans_meet = |a: &Access, b: &Access| a.start < b.end() && b.start < a.end();
        spans_meet(self, other)
            && Lanes(self.lanes)
                .map(|lane| self.only(lane))
                .filter(|mine| spans_meet(mine, other))
                .any(|mine| Lanes(other.lanes).any(|lane| spans_meet(&mine, &other.only(lane))))
    }
}

/// How many lanes are active, if those are the first ones. A plain loop over them is faster.
#[inline]
pub fn leading_lanes(lanes: u64) -> Option<usize> {
    (lanes & lanes.wrapping_add(1) == 0).then_some(lanes.trailing_ones() as usize)
}
