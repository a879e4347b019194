//! Warm compilers, each compile held to the plain one.

mod changes;
mod hazards;
mod server;
mod sharing;
mod traces;

use std::ops::{Deref, DerefMut};

use crate::cache::{Built, Project};
use crate::support::WarmServer;

/// A project with a server of its own.
pub struct Warmed {
    project: Project,
    pub server: WarmServer,
}

impl Warmed {
    pub fn new(version: u32, flags: &str) -> Self {
        let mut project = Project::new(flags);
        project.version = version;
        Self { server: WarmServer::start(project.fatctl("")), project }
    }

    /// Has a compiler kept after `head`, however little that spares, and writes a source that starts with it.
    #[track_caller]
    pub fn after(&self, head: &str, tail: &str) -> &Self {
        for _ in 0..2 {
            self.source(head, tail).command().run();
        }
        self.stats();
        self.source(head, tail);
        self
    }

    /// The same, but by another source.
    #[track_caller]
    pub fn after_another(&self, head: &str) -> &Self {
        for edit in 0..2 {
            self.write("b.hip", format!("{head}\nint other{edit};\n"));
            self.command_for("b.hip").run();
        }
        self.stats();
        self
    }
}

impl Deref for Warmed {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

impl DerefMut for Warmed {
    fn deref_mut(&mut self) -> &mut Project {
        &mut self.project
    }
}

impl Built {
    /// Requires that both passes were forks from after `header`, and that nothing ran again.
    #[track_caller]
    fn forked(self, header: &str) -> Self {
        let forks =
            self.ran.stderr.matches(&format!("forked a warm compiler after {header}")).count();
        assert_eq!(forks, 2, "{}", self.ran);
        self.counts("warm_uses", 2).counts("reruns", 0)
    }
}
