//! Whole outputs, compared with the files in `tests/snapshots/`.
//!
//! After an intended change, run `UPDATE_SNAPSHOTS=1 cargo test --test cli snapshots` and review
//! the diff.

mod compare;
mod diagnostics;
mod exports;
mod fixtures;
mod help;
mod transcript;
mod verbs;
