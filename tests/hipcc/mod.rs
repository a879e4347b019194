//! fatcc in hipcc's place: by name, and under the real build systems.

mod autotools;
mod ccache;
mod clang_tools;
mod cmake;
mod cross;
mod debian_13;
mod device_links;
mod faults;
mod hipconfig;
mod kit;
mod launcher;
mod make;
mod meson;
mod names;
mod nvidia;
mod pytorch;
mod setup;
