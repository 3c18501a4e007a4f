//! Configuration: flags, the project file, a lock file and profiles, merged into one value.

mod layers;
pub mod lock;
mod merged;
pub mod overrides;
pub mod profile;
pub mod project;
mod settings;

pub use layers::Layers;
pub use merged::Config;
pub use settings::Settings;
