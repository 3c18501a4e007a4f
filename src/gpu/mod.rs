//! GPU target ids, such as `gfx90a:xnack+`, and lists of them.

mod fit;
mod list;
mod processors;
mod spelling;
mod target;

pub use list::{GpuChoice, Targets};
pub use processors::names;
pub use target::{Target, canonical};
