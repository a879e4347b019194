//! A client of Bazel's Remote Execution API, version 2.
//!
//! This is the only module with async code. Its callers see calls that block, each for a bounded
//! time, and that any number of threads may make at once.

mod action;
mod blob;
mod build_id;
mod cas;
mod client;
mod compression;
mod connection;
mod execute;
mod failure;
mod results;
mod retry;
mod server;
mod stream;

use bazel_remote_apis::build::bazel::remote::execution::v2 as api;

pub use action::{Input, Task};
pub use blob::{Blob, Digest};
pub use client::Client;
pub use execute::Finished;
use failure::Result;
pub use failure::{Failure, Fault};
pub use retry::transfer_time;
pub use server::Capabilities;
