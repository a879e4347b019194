//! The shared cache and remote jobs, against real servers on loopback.

mod buildgrid;
mod checkup;
mod compression;
mod execution;
mod faults;
mod metadata;
mod protocol;
mod proxy;
mod server;
mod sharing;
mod team;
mod tls;
