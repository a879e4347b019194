//! Finds NVIDIA's nvcc.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::nvcc_command::{CUDA_ROOTS, CUDA_RUNTIME_DIRS};
use crate::invocation::Environment;
use crate::toolchain::{listed, search_dirs};

pub struct Cuda {
    pub root: PathBuf,
    pub nvcc: PathBuf,
}

impl Cuda {
    /// A root that `CUDA_PATH` names is the only one tried.
    pub fn find(environment: &Environment) -> Result<Self> {
        let dirs = match environment.path("CUDA_PATH") {
            Some(root) => vec![environment.cwd.join(root).join("bin")],
            None => {
                let usual = CUDA_ROOTS.iter().map(|root| Path::new(root).join("bin"));
                usual.chain(search_dirs(environment)).collect()
            }
        };
        let nvcc = dirs.iter().map(|dir| dir.join("nvcc")).find(|nvcc| nvcc.is_file());
        let nvcc = nvcc.with_context(|| {
            let places = listed(&dirs);
            format!("found no nvcc in {places}; set CUDA_PATH to the directory that holds bin/nvcc")
        })?;
        Ok(Self { root: nvcc.ancestors().nth(2).unwrap_or(&nvcc).to_owned(), nvcc })
    }

    /// The directory of the shared runtime, unless that is where the system keeps its libraries.
    pub fn runtime(&self) -> Option<PathBuf> {
        let is_system = self.root == Path::new("/usr");
        let mut dirs = CUDA_RUNTIME_DIRS.iter().map(|dir| self.root.join(dir));
        dirs.find(|dir| dir.join("libcudart.so").exists() && !is_system)
    }

    /// The directory of the headers, for a compiler other than nvcc.
    pub fn headers(&self) -> PathBuf {
        let for_target = format!("targets/{}-linux/include", std::env::consts::ARCH);
        let found = ["include", &for_target].map(|dir| self.root.join(dir));
        found.iter().find(|dir| dir.join("cuda.h").exists()).unwrap_or(&found[0]).clone()
    }
}
