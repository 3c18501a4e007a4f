//! What happens to an installed tree before it enters the store.

pub mod check;
pub mod fixup;
pub mod libraries;
pub mod provenance;
