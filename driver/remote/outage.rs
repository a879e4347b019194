//! What one process learns of a failing server, kept for the other compiles of its build.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::invocation::RemoteSettings;
use crate::reapi::{Failure, Fault};
use crate::store::{Key, Store};

/// A service is left alone this long after a failure, and longer each time that it fails again.
const FIRST_PAUSE: Duration = Duration::from_secs(60);
const LONGEST_PAUSE: Duration = Duration::from_secs(15 * 60);

/// A busy server is left alone only this long, however often that happens.
const BUSY_PAUSE: Duration = Duration::from_secs(15);

/// A failure is news if none of its kind came for this long. It outlasts any pause.
const NEWS_AFTER: Duration = Duration::from_secs(20 * 60);

const LOCK_WAIT: Duration = Duration::from_secs(1);

/// They fail apart: a full server still serves, and one without workers still stores.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Service {
    Download,
    Upload,
    Execution,
}

pub struct Outages<'a> {
    pub store: &'a Store,
    pub settings: &'a RemoteSettings,
}

#[derive(Serialize, Deserialize)]
struct Pause {
    start: SystemTime,
    length: Duration,
    cause: String,
}

impl Pause {
    /// A clock that was set back ends it.
    fn is_within(&self, length: Duration) -> bool {
        self.start.elapsed().is_ok_and(|age| age < length)
    }

    /// The length of the pause for a new failure.
    fn after(last: Option<Self>) -> Duration {
        let last = last.filter(|last| last.is_within(last.length * 2));
        last.map_or(FIRST_PAUSE, |last| (last.length * 4).min(LONGEST_PAUSE))
    }
}

impl Outages<'_> {
    /// What paused the service, if it is paused.
    pub fn cause(&self, service: Service) -> Option<String> {
        self.pause(service).filter(|pause| pause.is_within(pause.length)).map(|pause| pause.cause)
    }

    /// Pauses the service if the failure cost time. Returns whether it is news to the user.
    pub fn record(&self, service: Service, failure: &Failure) -> bool {
        let _lock = self.store.lock(self.key("outages"), LOCK_WAIT);
        let now = SystemTime::now();
        let length = match failure.fault {
            Fault::Unreachable | Fault::Unable => Some(Pause::after(self.pause(service))),
            Fault::Busy => Some(BUSY_PAUSE),
            // These cost no time, and a corrected setting should work at once.
            Fault::Refused | Fault::Damaged => None,
        };
        if let Some(length) = length.filter(|_| self.cause(service).is_none()) {
            self.set(service, Some(Pause { start: now, length, cause: failure.cause.clone() }));
        }
        // Causes differ in their details, but one kind of trouble has one advice.
        let kind = self.key(failure.advice);
        let last = self.store.get::<SystemTime>(kind);
        self.store.put(kind, &now);
        !last.is_some_and(|last| last.elapsed().is_ok_and(|age| age < NEWS_AFTER))
    }

    /// Notes a slow call that began at `start`. Returns whether it makes the server slow: one stall
    /// holds up all calls of its time, so only a call that began after another slow one ended does.
    pub fn record_slow_call(&self, start: SystemTime) -> bool {
        let key = self.key("end of the last slow call");
        let since_last = self.store.get(key).and_then(|end| start.duration_since(end).ok());
        self.store.put(key, &SystemTime::now());
        since_last.is_some_and(|gap| gap < FIRST_PAUSE)
    }

    pub fn end(&self, service: Service) {
        if self.pause(service).is_some() {
            self.set(service, None);
        }
    }

    fn pause(&self, service: Service) -> Option<Pause> {
        self.store.get(self.pause_key(service))?
    }

    fn set(&self, service: Service, pause: Option<Pause>) {
        self.store.put(self.pause_key(service), &pause);
    }

    fn pause_key(&self, service: Service) -> Key {
        self.key(&format!("pause {}", service as u8))
    }

    fn key(&self, name: &str) -> Key {
        let RemoteSettings { url, instance, platform, .. } = self.settings;
        let platform = platform.iter().flat_map(|(name, value)| [name, value]);
        Key::of("outage").text(url).text(instance).list(platform).text(name).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_grow_while_a_server_stays_down() {
        let next = |age: u64, length: u64| {
            let start = SystemTime::now() - Duration::from_secs(age);
            let last = Pause { start, length: Duration::from_secs(length), cause: String::new() };
            Pause::after(Some(last)).as_secs()
        };
        assert_eq!([next(61, 60), next(241, 240), next(901, 900)], [240, 900, 900]);
        assert_eq!(next(2000, 900), 60);
    }
}
