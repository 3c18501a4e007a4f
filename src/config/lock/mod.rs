//! Locks, and how far a command follows one.
//!
//! A lock holds three things. Its *choices* are the GPU targets, the toolchain, and each package's
//! version and options. Its *digests* stand for the sources and the build steps. Its *recipes* are
//! copies with no condition left, for the day when the built-in ones have changed.
//!
//! Each command has one `LockPolicy`, which comes from its verb and `--locked`. The policy decides
//! whether the lock is read at all. A lock that is read is *followed*, unless a project's file
//! supersedes it: because the file has changed since, or because `lock` is locking it again.
//!
//! | The lock is | Its choices | Its recipes |
//! |---|---|---|
//! | followed | lie over the profiles, and under the flags | replace changed ones, except under `Renew` |
//! | superseded | only fill the gaps that the project leaves | are not used |
//!
//! A locked version or option is a preference, as in Cargo: where it no longer fits what is asked, the
//! choice is made as if there were no lock. Whatever then differs from the lock is *drift*, which is an
//! error under `Enforce`, and is named under `Prefer`.
//!
//! `config::layers` lays the choices down, `plan::version` decides whether a version still fits, and
//! `plan::locked` picks between the two recipes of a package. `ops/inputs/tests.rs` has a table of the
//! outcomes.

mod active;
mod drift;
mod file;
mod merge;
pub mod recipe;

pub use active::{Lock, LockPolicy};
pub use drift::{Difference, Planned};
pub use file::{FORMAT, LockFile, LockedDependency, LockedPackage, LockedToolchain};
