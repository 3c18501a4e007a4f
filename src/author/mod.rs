//! Tools for those who write recipes.

pub mod bump;
pub mod lint;
pub mod new;
