//! Bundles of device code, and their place in the host's files.

pub mod compressed;
pub mod embed;
pub mod entry;
pub mod kpack;
mod offload;
pub mod plain;
pub mod rdc;
pub mod scan;
mod sections;
pub mod stub;
pub mod text;
pub mod thin;
