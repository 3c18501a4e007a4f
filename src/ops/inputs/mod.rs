//! All that a plan is made from: the merged configuration, and the facts about this machine.

mod host_facts;
pub mod local_source;
mod open;
mod overrides;
mod patch_file;
mod request;
mod revision;
#[cfg(test)]
mod tests;

pub use open::Inputs;
pub use request::Asked;
