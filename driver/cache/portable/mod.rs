//! Results that serve more than one checkout or build directory, here or on a server.
//!
//! A command's *roots* are the directories that its absolute paths start from. Two commands that
//! differ only in their roots give the same result for the same files, unless a root's name gets
//! into it. That root is then *pinned*: the result serves only where it has the same name.

mod key;
mod manifest;
mod neighbours;
mod origin;
mod pins;
mod roots;

pub use key::Portable;
pub use manifest::PortableManifest;
pub use neighbours::{Neighbour, add_neighbour, find_neighbour};
pub use origin::{Origin, Pins};
pub use pins::{Made, origin};
pub use roots::Roots;
