//! fatcc under the names of hipcc, and in real build systems.
