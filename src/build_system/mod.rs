//! One description of each build system. The builder runs it, and the exporters translate it.
//!
//! To add one, give `recipe::schema::System` a variant and describe it in `systems.rs`. The
//! compiler then asks for its name in `export/{rpm,easybuild,guix}/build_systems.rs`.

mod description;
mod systems;

pub use description::{BuildSystem, Invocation, Runner, shell_command};
pub use systems::{PYTHON_FOLDER, describe};
