//! One job in a `FATCC_TRACE` file. Keys are only ever added, so each has a default.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::reason::{Cause, Reason};
use crate::tools::Activity;

/// Times are in microseconds.
#[derive(Serialize, Deserialize)]
pub struct Event {
    /// The verb, the unit's name, and `for TARGET` if the job has one.
    pub name: String,
    /// The verb.
    pub cat: String,
    pub ph: char,
    pub ts: u64,
    pub dur: u64,
    pub pid: u32,
    pub tid: usize,
    pub args: Details,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Details {
    /// As under `FATCC_EXPLAIN`.
    pub why: String,
    pub causes: Vec<Cause>,
    pub peak_memory: u64,
    pub cpu_us: Option<u64>,
    pub activities_us: Option<BTreeMap<Activity, u64>>,
    /// How many the machine has for this process.
    pub cores: Option<usize>,
    pub directory: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lookup: Option<Lookup>,
    /// By the speed-up's name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub saved_us: BTreeMap<String, u64>,
    pub lost_us: u64,
    /// The largest in the code that the job has made, each with its share of all kernels' bytes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub kernels: Vec<(String, f32)>,
    /// The file of `-ftime-trace`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_trace: Option<String>,
}

/// What the cache had for a job of clang's own. The jobs that a speed-up adds have none.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "result")]
pub enum Lookup {
    Hit,
    Miss(Reason),
    Bypass(Reason),
}
