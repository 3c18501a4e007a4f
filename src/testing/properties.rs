//! What the property tests share.

use proptest::{prelude::*, sample::Index, test_runner::RngSeed};

/// The same cases in every run, unless `PROPTEST_RNG_SEED` or `PROPTEST_CASES` asks for others.
pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}

/// `valid` with a few runs of bytes overwritten, inserted or removed. Wholly random bytes would
/// seldom get past a parser's first check.
pub fn damaged(valid: Vec<u8>) -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![any::<u8>(), Just(0), Just(0xff)];
    let edit = (
        any::<Index>(),
        prop::collection::vec(byte, 0..9),
        prop::option::of(0..9_usize),
    );
    prop::collection::vec(edit, 1..4).prop_map(move |edits| {
        let mut bytes = valid.clone();
        for (at, new, removed) in edits {
            let at = at.index(bytes.len() + 1);
            let end = bytes.len().min(at + removed.unwrap_or(new.len()));
            bytes.splice(at..end, new);
        }
        bytes
    })
}
