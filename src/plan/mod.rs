//! Planning: a pure function from recipes, the configuration, facts about the host and a request
//! to the resolved graph. It runs no program, prints nothing and calls nothing back.

mod choose;
mod credentials;
pub mod gpu;
mod graph;
mod ingredients;
mod inputs;
mod lock;
mod locked;
pub mod needs;
mod node;
mod order;
mod overrides;
pub mod package;
mod planner;
pub mod request;
mod resolution;
mod resolve;
mod scope;
mod source_version;
mod suitability;
mod upgrade;
mod version;

pub use graph::{Node, Plan};
pub use ingredients::Ingredient;
pub use inputs::{Fingerprints, HostFacts, Planner};
pub use node::{NodeId, NodeMap};
pub use package::{DependencyKind, Package};
pub use request::Request;
pub use resolution::Resolution;
pub use scope::Scope;
