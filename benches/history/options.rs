//! The command line. `make bench-history` has a variable for each option, in capitals.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

#[derive(clap::Parser)]
#[command(name = "history", about = "Replays a project's commits with fatcc and with ccache")]
pub struct Options {
    /// The project's git checkout, which is only read
    #[arg(long, value_name = "CHECKOUT")]
    pub checkout: PathBuf,

    /// The compile_commands.json of a build of that checkout
    #[arg(long, value_name = "COMMANDS")]
    pub commands: PathBuf,

    /// FIRST..LAST. FIRST is built cold, and then each later commit
    #[arg(long, value_name = "RANGE")]
    pub range: String,

    /// How many compiles run at once
    #[arg(long, default_value = "1")]
    pub jobs: NonZeroUsize,

    /// The directory of another build's fatcc
    #[arg(long)]
    pub programs: Option<PathBuf>,

    /// A new directory that keeps ccache's results, and fatcc's traces, explanations and cache
    #[arg(long, value_name = "KEEP")]
    pub keep: Option<PathBuf>,

    /// Runs only fatcc, against the results of ccache that an earlier run left in KEEP
    #[arg(long, requires = "keep")]
    pub alone: bool,

    /// Runs each commit's build with fatcc under a new `fatctl warm`
    #[arg(long)]
    pub warm: bool,

    /// The sources to build, by the ends of their paths; all HIP sources if there are none
    pub files: Vec<PathBuf>,

    /// The time between a commit's checkout and its build.
    #[arg(skip = crate::ccache::TRUSTED_AGE)]
    pub pause: Duration,

    /// Cargo gives this to every benchmark.
    #[arg(long = "bench", hide = true)]
    _bench: bool,
}
