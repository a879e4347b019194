//! A whole module of LLVM IR as LLVM prints it, and excerpts that are modules themselves.

mod excerpt;
mod items;
mod tokens;

pub use excerpt::{Excerpt, Names, TYPE_PREFIX};
pub use items::{Item, ItemId, ItemKind, PrintedModule};
pub use tokens::{Token, TokenKind, tokens};
