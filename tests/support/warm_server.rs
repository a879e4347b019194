//! `fatctl warm` in the foreground, for as long as a value lives.

use std::io::{BufRead, BufReader};
use std::process::Child;
use std::sync::{Arc, Mutex};

use super::{Cmd, eventually};

pub struct WarmServer {
    pub child: Child,
    printed: Arc<Mutex<String>>,
}

impl WarmServer {
    /// Returns once `fatctl`, which has no arguments yet, serves.
    pub fn start(fatctl: Cmd) -> Self {
        let mut child = fatctl.arg("warm").spawn();
        let (stdout, printed) = (BufReader::new(child.stdout.take().unwrap()), Arc::default());
        let server = Self { child, printed: Arc::clone(&printed) };
        std::thread::spawn(move || {
            for line in stdout.lines().map_while(Result::ok) {
                *printed.lock().unwrap() += &format!("{line}\n");
            }
        });
        server.prints("Serving");
        server
    }

    /// Waits for `text`, and returns all that it has printed.
    #[track_caller]
    pub fn prints(&self, text: &str) -> String {
        eventually(text, || self.printed.lock().unwrap().contains(text));
        self.printed.lock().unwrap().clone()
    }
}

impl Drop for WarmServer {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
