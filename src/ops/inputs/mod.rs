//! All that a plan is made from: the merged configuration, and the facts about this machine.

mod host_facts;
mod open;
mod overrides;
mod request;
#[cfg(test)]
mod tests;

pub use open::Inputs;
pub use request::Asked;
