//! The digests that name builds and their results. `docs/architecture.md` says what each covers.

use crate::digest::Digest;

// TRANSITIONAL: these aliases become newtypes.

/// All that goes into a package, with its dependencies' input keys. It is known before any build.
pub type InputKey = Digest;

/// The same, with what the dependencies gave in place of how they were made.
pub type BuildKey = Digest;

/// Either key: the store and caches keep a record under both. Take it as `impl Into<RecordKey>`.
pub type RecordKey = Digest;

/// The digest of an output's file tree.
pub type OutputId = Digest;
