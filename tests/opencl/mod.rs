//! OpenCL: the feature model, outputs and kernel information.
