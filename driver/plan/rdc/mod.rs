//! Plans the device link of `-fgpu-rdc`.
//!
//! ```text
//!                      +- lld gfx90a  -+
//! objects -> unbundle -+               +-> bundle -> stub -> the host's link
//!                      +- lld gfx1030 -+
//! ```

mod action;
mod alone;
mod choice;
mod device_link;
mod handover;
pub mod nested_link;
mod objects;
mod recipe;

pub use action::RdcAction;
pub use alone::plan_device_only_link;
pub use device_link::{check_is_plannable, plan_device_link, plan_static_library, uses_new_driver};
pub use handover::{DeviceLinker, asks_for_link, check_clang_links, hand_over_device_link};
