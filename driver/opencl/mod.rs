//! OpenCL C versions, features and extensions: one model for every clang.
