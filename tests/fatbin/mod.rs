//! `fatctl inspect`, `extract`, `bundle` and `thin`.
