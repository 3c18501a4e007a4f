//! Things made to be carried elsewhere: packed environments, mirrors and bills of materials.

pub mod mirror;
mod oci;
pub mod pack;
pub mod sbom;
