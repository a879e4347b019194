//! The shared cache and remote jobs, against real servers on loopback.

mod buildgrid;
mod checkup;
mod execution;
mod faults;
mod protocol;
mod proxy;
mod server;
mod sharing;
mod team;
mod tls;
