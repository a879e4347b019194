//! The user's Remote Execution API server, and the workers behind it.
//!
//! No trouble with the server is ever an error. The job runs here, and the user gets one warning.

mod health_check;
mod outage;
mod server;
mod tool_inputs;
pub mod worker;

pub use health_check::check_health;
pub use outage::Service;
pub use server::{Server, portable_variables};
