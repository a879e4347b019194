//! The places where results lie, as one process has opened them.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;

use crate::deps::Tracker;
use crate::invocation::{Environment, Settings};
use crate::remote::Server;
use crate::store::{Key, Store};

pub struct Cache {
    pub store: Arc<Store>,
    pub tracker: Tracker,
    pub server: Option<Arc<Server>>,
    pub cwd: PathBuf,
    /// Below it, directories may have other names in other checkouts.
    pub base_dir: Option<PathBuf>,
}

impl Cache {
    pub fn open(settings: &Settings, environment: &Environment) -> Result<Self> {
        let store = Arc::new(Store::open(settings, environment)?);
        let server = settings.remote.clone();
        Ok(Self {
            tracker: Tracker::new(Arc::clone(&store), environment),
            server: server
                .map(|remote| Server::new(remote, Arc::clone(&store), environment).into()),
            store,
            cwd: environment.cwd.clone(),
            base_dir: settings.base_dir.clone(),
        })
    }

    /// The server, if it has workers that can be tried now.
    pub fn workers(&self) -> Option<&Server> {
        self.server.as_deref().filter(|server| server.has_workers())
    }

    /// Ends the use of a speed-up's state that had a part in a wrong result, and of all its results.
    pub fn condemn(&self, state: Key) {
        self.store.put(Key::of("condemned").key(state).finish(), &());
    }

    pub fn is_condemned(&self, state: Key) -> bool {
        self.store.get::<()>(Key::of("condemned").key(state).finish()).is_some()
    }
}
