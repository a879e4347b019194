//! Finds NVIDIA's nvcc.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::nvcc_command::{CUDA_ROOTS, CUDA_RUNTIME_FOLDERS};
use crate::invocation::Environment;
use crate::toolchain::{listed, search_folders};

pub struct Cuda {
    pub root: PathBuf,
    pub nvcc: PathBuf,
}

impl Cuda {
    /// A root that `CUDA_PATH` names is the only one tried.
    pub fn find(environment: &Environment) -> Result<Self> {
        let folders = match environment.path("CUDA_PATH") {
            Some(root) => vec![environment.cwd.join(root).join("bin")],
            None => {
                let usual = CUDA_ROOTS.iter().map(|root| Path::new(root).join("bin"));
                usual.chain(search_folders(environment)).collect()
            }
        };
        let nvcc = folders.iter().map(|folder| folder.join("nvcc")).find(|nvcc| nvcc.is_file());
        let nvcc = nvcc.with_context(|| {
            let places = listed(&folders);
            format!("found no nvcc in {places}; set CUDA_PATH to the folder that holds bin/nvcc")
        })?;
        Ok(Self { root: nvcc.ancestors().nth(2).unwrap_or(&nvcc).to_owned(), nvcc })
    }

    /// The folder of the shared runtime, unless that is where the system keeps its libraries.
    pub fn runtime(&self) -> Option<PathBuf> {
        let is_system = self.root == Path::new("/usr");
        let mut folders = CUDA_RUNTIME_FOLDERS.iter().map(|folder| self.root.join(folder));
        folders.find(|folder| folder.join("libcudart.so").exists() && !is_system)
    }

    /// The folder of the headers, for a compiler other than nvcc.
    pub fn headers(&self) -> PathBuf {
        let for_target = format!("targets/{}-linux/include", std::env::consts::ARCH);
        let found = ["include", &for_target].map(|folder| self.root.join(folder));
        found.iter().find(|folder| folder.join("cuda.h").exists()).unwrap_or(&found[0]).clone()
    }
}
