//! Recipes: reading them, and what they may say.

mod catalog;
pub mod condition;
mod conditional;
mod dependency_kind;
pub mod ecosystem;
mod inherit;
pub mod location;
mod merged;
mod name;
mod origin;
pub mod packaging;
mod patches;
pub mod releases;
mod requirement;
pub mod schema;
mod side_files;
mod source_version;
mod spec;
pub mod suppliers;
pub mod template;
mod validate;
mod value;
mod version;

pub use catalog::Catalog;
pub use condition::Condition;
pub use dependency_kind::DependencyKind;
pub use merged::Recipe;
pub use name::{is_name, variable};
pub use origin::Origin;
pub use patches::read_patch;
pub use requirement::Requirement;
pub use spec::Spec;
pub use template::Template;
pub use validate::{glob, is_commit};
pub use value::Value;
pub use version::Version;
