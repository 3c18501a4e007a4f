//! Support for the property tests and the fuzzer, which no release build has.

pub mod fuzzing;
#[cfg(test)]
pub(crate) mod properties;
