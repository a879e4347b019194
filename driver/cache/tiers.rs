//! The places where results lie, as one process has opened them.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use anyhow::Result;

use crate::deps::Tracker;
use crate::invocation::{Environment, Settings};
use crate::reason::{Cause, Reason};
use crate::remote::Server;
use crate::store::{Key, Store};
use crate::warm::{Address, Client};

pub struct Cache {
    pub store: Arc<Store>,
    pub tracker: Tracker,
    pub server: Option<Arc<Server>>,
    pub cwd: PathBuf,
    /// Below it, directories may have other names in other checkouts.
    pub base_dir: Option<PathBuf>,
    /// Where `fatctl warm` says that it listens, if it has started this process.
    warm_address: Option<Address>,
    warm_server: OnceLock<Result<Option<Client>, Reason>>,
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
            warm_address: Address::given(environment),
            warm_server: OnceLock::new(),
        })
    }

    /// The server, if it has workers that can be tried now.
    pub fn workers(&self) -> Option<&Server> {
        self.server.as_deref().filter(|server| server.has_workers())
    }

    /// The `fatctl warm` that serves this process. It is an error only if one was promised.
    pub fn warm_server(&self) -> Result<Option<&Client>, Reason> {
        let connect = || match &self.warm_address {
            None => Ok(Client::connect(Address::of_user(&self.store.root)).ok()),
            Some(address) => Client::connect(address.clone()).map(Some).map_err(|error| {
                Cause::Unavailable.because(format!("its `fatctl warm` is gone: {error}"))
            }),
        };
        self.warm_server.get_or_init(connect).as_ref().map(Option::as_ref).map_err(Clone::clone)
    }

    /// Ends the use of a speed-up's state that had a part in a wrong result, and of all its results.
    pub fn condemn(&self, state: Key) {
        self.store.put(Key::of("condemned").key(state).finish(), &());
    }

    pub fn is_condemned(&self, state: Key) -> bool {
        self.store.get::<()>(Key::of("condemned").key(state).finish()).is_some()
    }
}
