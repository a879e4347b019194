//! Warm compilers as processes, and the server that holds them.
//!
//! A *warm compiler* is a real cc1 that has stopped after a source's leading lines. A compile starts
//! one, and hands it to the server of `fatctl warm`. Later compiles get it from there, and have it fork.
//! The server runs nothing, and knows no file.

mod client;
mod compiler;
mod messages;
mod server;
mod shelf;
mod socket;

pub use client::{ADDRESS_VARIABLE, Address, Client};
pub use compiler::{Compiler, End, Files, Order, Run, SHIM, Slot};
pub use messages::Label;
pub use server::Server;
pub use shelf::{Event, Shelf};
