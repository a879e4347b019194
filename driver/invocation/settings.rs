//! fatcc's own settings: `FATCC_*` variables, then `fatcc.toml`, then the defaults.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::{fs, io};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};

use super::Environment;

/// Each key of `fatcc.toml` with its meaning. Its variable is the key in capitals, after `FATCC_`.
pub const KEYS: &[(&str, &str)] = &[
    ("clang", "The clang to use, by name or path"),
    ("jobs", "The most jobs to run at once"),
    ("memory", "The most memory for all of this user's running jobs, such as 16G"),
    ("all_errors", "1 runs every pass of a source even when one fails, and shows all their errors"),
    ("cache", "on or off"),
    ("cache_dir", "The cache's directory"),
    ("cache_size", "The cache's limit, such as 500M or 5G"),
    ("base_dir", "Checkouts below this directory share each result that does not hold their name"),
    (
        "preamble",
        "Which leading includes may be precompiled: off, system (the toolchain's own) or all",
    ),
    ("split", "on or off: whether a heavy file's code is generated kernel by kernel"),
    ("verify", "1 runs each job plainly as well, and fails if a speed-up changed its result"),
    ("explain", "1 prints each job's time, and why it ran or hit the cache"),
    ("trace", "A Chrome trace file to append the jobs to"),
    (
        "remote",
        "A Remote Execution API server: grpc://HOST:PORT, grpcs://HOST:PORT or unix:PATH, or off",
    ),
    ("remote_mode", "read, cache or exec"),
    ("remote_instance", "The server's instance name"),
    ("remote_platform", "Platform properties for remote jobs: NAME=VALUE,..."),
    ("remote_headers", "Headers for each call, such as a token: NAME=VALUE,..."),
    ("remote_invocation_id", "The id by which the server knows this build"),
    ("remote_correlated_id", "The id by which the server groups builds"),
    ("remote_ca", "A PEM file of roots to trust instead of the system's"),
    ("remote_cert", "A PEM file with the client's certificate"),
    ("remote_key", "A PEM file with the client's private key"),
    ("remote_timeout", "Seconds to wait for one remote job"),
    ("remote_queue_timeout", "Seconds to wait for a worker to take a remote job"),
];

const DEFAULT_CACHE_SIZE: u64 = 5 << 30;
const DEFAULT_REMOTE_TIMEOUT: u64 = 900;
const DEFAULT_QUEUE_TIMEOUT: u64 = 60;

/// Which headers are precompiled. Each takes in the one before.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum PreambleScope {
    #[default]
    Off,
    /// The toolchain's own.
    System,
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RemoteMode {
    Read,
    Cache,
    Exec,
}

/// It has no `Debug`, since the headers are secret.
#[derive(Clone)]
pub struct RemoteSettings {
    pub url: String,
    pub mode: RemoteMode,
    pub instance: String,
    pub platform: Vec<(String, String)>,
    pub headers: Vec<(String, String)>,
    /// `None` is one that follows from the processes above this one.
    pub invocation_id: Option<String>,
    pub correlated_id: Option<String>,
    pub ca: Option<PathBuf>,
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
    pub timeout_seconds: u64,
    pub queue_seconds: u64,
}

impl RemoteSettings {
    pub fn is_secure(&self) -> bool {
        self.url.starts_with("grpcs:")
    }

    /// The address as an HTTP client takes it.
    pub fn endpoint(&self) -> String {
        self.url.strip_prefix("grpc").map_or_else(|| self.url.clone(), |rest| format!("http{rest}"))
    }
}

#[derive(Clone)]
pub struct Settings {
    pub clang: Option<PathBuf>,
    pub jobs: Option<NonZeroUsize>,
    /// `None` is what the machine or the cgroup has free.
    pub memory: Option<u64>,
    pub all_errors: bool,
    pub cache: bool,
    /// `None` for a user without a home.
    pub cache_dir: Option<PathBuf>,
    pub cache_size: u64,
    pub base_dir: Option<PathBuf>,
    pub preamble: PreambleScope,
    pub split: bool,
    pub verify: bool,
    pub explain: bool,
    pub trace: Option<PathBuf>,
    pub remote: Option<RemoteSettings>,
}

impl Settings {
    pub fn load(environment: &Environment) -> Result<Self> {
        let values = Values::gather(environment)?;
        let cache_home = environment.user_dir("XDG_CACHE_HOME", ".cache");
        let scopes = [
            ("off", PreambleScope::Off),
            ("system", PreambleScope::System),
            ("all", PreambleScope::All),
        ];
        Ok(Self {
            clang: values.path("clang"),
            jobs: values.parse("jobs", "a number above 0", |text| text.parse().ok())?,
            memory: values.parse("memory", "a size such as 500M or 16G", parse_size)?,
            all_errors: values.switch("all_errors")?.unwrap_or(false),
            cache: values.switch("cache")?.unwrap_or(true),
            cache_dir: values.path("cache_dir").or(cache_home.map(|home| home.join("fatcc"))),
            cache_size: values
                .parse("cache_size", "a size such as 500M or 5G", parse_size)?
                .unwrap_or(DEFAULT_CACHE_SIZE),
            base_dir: values.absolute_path("base_dir")?,
            preamble: values.choice("preamble", &scopes)?.unwrap_or(PreambleScope::System),
            split: values.switch("split")?.unwrap_or(true),
            verify: values.switch("verify")?.unwrap_or(false),
            explain: values.switch("explain")?.unwrap_or(false),
            trace: values.path("trace"),
            remote: Self::remote(&values)?,
        })
    }

    fn remote(values: &Values) -> Result<Option<RemoteSettings>> {
        let text = |key| values.parse(key, "UTF-8 text", |text| Some(text.to_owned()));
        let wanted = "grpc://HOST:PORT, grpcs://HOST:PORT, unix:/ABSOLUTE/PATH or off";
        let Some(Some(url)) = values.parse("remote", wanted, parse_url)? else { return Ok(None) };
        let seconds = |key| {
            let parse =
                |text: &str| text.parse::<NonZeroU32>().ok().map(|count| count.get().into());
            values.parse(key, "a number of seconds above 0", parse)
        };
        let modes =
            [("read", RemoteMode::Read), ("cache", RemoteMode::Cache), ("exec", RemoteMode::Exec)];
        let remote = RemoteSettings {
            url,
            mode: values.choice("remote_mode", &modes)?.unwrap_or(RemoteMode::Cache),
            instance: text("remote_instance")?.unwrap_or_default(),
            platform: values.pairs("remote_platform")?,
            headers: values.pairs("remote_headers")?,
            invocation_id: text("remote_invocation_id")?,
            correlated_id: text("remote_correlated_id")?,
            ca: values.path("remote_ca"),
            cert: values.path("remote_cert"),
            key: values.path("remote_key"),
            timeout_seconds: seconds("remote_timeout")?.unwrap_or(DEFAULT_REMOTE_TIMEOUT),
            queue_seconds: seconds("remote_queue_timeout")?.unwrap_or(DEFAULT_QUEUE_TIMEOUT),
        };
        ensure!(
            remote.cert.is_some() == remote.key.is_some(),
            "FATCC_REMOTE_CERT and FATCC_REMOTE_KEY go together; set both, or neither"
        );
        ensure!(
            remote.is_secure() || (remote.ca.is_none() && remote.cert.is_none()),
            "a certificate is set, but FATCC_REMOTE asks for no TLS; start it with grpcs://"
        );
        Ok(Some(remote))
    }

    /// Where `fatcc.toml` is, if it is anywhere.
    pub fn file(environment: &Environment) -> Option<PathBuf> {
        environment.user_dir("XDG_CONFIG_HOME", ".config").map(|home| home.join("fatcc/fatcc.toml"))
    }

    pub fn variable(key: &str) -> String {
        format!("FATCC_{}", key.to_uppercase())
    }
}

/// Each key's text, and where it was set.
struct Values(BTreeMap<String, (OsString, String)>);

impl Values {
    fn gather(environment: &Environment) -> Result<Self> {
        let mut values = Self(BTreeMap::new());
        if let Some(path) = Settings::file(environment) {
            values.read_file(&path).with_context(|| format!("in '{}'", path.display()))?;
        }
        for (key, _) in KEYS {
            let variable = Settings::variable(key);
            if let Some(value) = environment.get(&variable) {
                values.0.insert((*key).to_owned(), (value.to_owned(), variable));
            }
        }
        Ok(values)
    }

    fn read_file(&mut self, path: &std::path::Path) -> Result<()> {
        use io::ErrorKind::{InvalidData, NotADirectory, NotFound, PermissionDenied};
        let text = match fs::read_to_string(path) {
            Ok(text) => text,
            Err(error) if matches!(error.kind(), NotFound | NotADirectory) => return Ok(()),
            Err(error) if error.kind() == PermissionDenied && !path.exists() => return Ok(()),
            Err(error) if error.kind() == InvalidData => {
                bail!("this is not UTF-8; save it as such")
            }
            Err(error) => return Err(error.into()),
        };
        // The parser's own message quotes the line, which may hold a token.
        let table: toml::Table = text.parse().map_err(|error: toml::de::Error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or("");
            anyhow!("line {}: {}", before.matches('\n').count() + 1, error.message())
        })?;
        for (typed, value) in table {
            let key = typed.replace('-', "_");
            if !KEYS.iter().any(|(known, _)| *known == key) {
                let nearest = KEYS.iter().min_by_key(|(known, _)| strsim::levenshtein(known, &key));
                bail!(
                    "there is no setting '{typed}'; did you mean '{}'?",
                    nearest.map_or("", |row| row.0)
                );
            }
            let value = match value {
                toml::Value::String(text) if text.is_empty() => continue,
                toml::Value::String(text) => text,
                toml::Value::Integer(_) | toml::Value::Boolean(_) => value.to_string(),
                _ => bail!("'{typed}' must be a string, a whole number, true or false"),
            };
            self.0.insert(key, (value.into(), format!("'{typed}' in '{}'", path.display())));
        }
        Ok(())
    }

    /// No shell expands `~` in a file.
    fn path(&self, key: &str) -> Option<PathBuf> {
        let path = PathBuf::from(&self.0.get(key)?.0);
        let in_home = || Some(std::env::home_dir()?.join(path.strip_prefix("~").ok()?));
        in_home().or(Some(path))
    }

    /// The compiles of a build run in many directories.
    fn absolute_path(&self, key: &str) -> Result<Option<PathBuf>> {
        match (self.path(key), self.0.get(key)) {
            (Some(path), Some((_, origin))) if path.is_relative() => {
                bail!("{origin} must be an absolute path")
            }
            (path, _) => Ok(path),
        }
    }

    /// The message leaves out the value, which may be secret.
    fn parse<T>(
        &self,
        key: &str,
        wanted: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some((value, origin)) = self.0.get(key) else { return Ok(None) };
        let parsed = value.to_str().and_then(|text| parse(text.trim()));
        parsed.map(Some).ok_or_else(|| anyhow!("{origin} must be {wanted}"))
    }

    fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let names: Vec<_> = choices.iter().map(|choice| choice.0).collect();
        self.parse(key, &format!("one of {}", names.join(", ")), |text| {
            choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)).map(|choice| choice.1)
        })
    }

    fn switch(&self, key: &str) -> Result<Option<bool>> {
        let choices = [
            ("on", true),
            ("off", false),
            ("1", true),
            ("0", false),
            ("true", true),
            ("false", false),
        ];
        self.choice(key, &choices)
    }

    fn pairs(&self, key: &str) -> Result<Vec<(String, String)>> {
        let wanted = "a list of NAME=VALUE, with any comma in a value written twice";
        Ok(self.parse(key, wanted, parse_pairs)?.unwrap_or_default())
    }
}

/// Commas part the pairs, and two in a row stand for one in a value.
fn parse_pairs(text: &str) -> Option<Vec<(String, String)>> {
    let (mut items, mut letters) = (vec![String::new()], text.chars().peekable());
    while let Some(letter) = letters.next() {
        if letter == ',' && letters.next_if_eq(&',').is_none() {
            items.push(String::new());
        } else {
            items.last_mut()?.push(letter);
        }
    }
    let pair = |item: &String| {
        item.split_once('=').map(|(name, value)| (name.trim().into(), value.trim().into()))
    };
    items.iter().map(pair).collect()
}

/// `Some(None)` is "off". Messages show the address, so it may hold no password or token.
fn parse_url(text: &str) -> Option<Option<String>> {
    if text.eq_ignore_ascii_case("off") {
        return Some(None);
    }
    // The compiles of a build run in many directories, so the path must be absolute.
    if let Some(path) = text.strip_prefix("unix://").or(text.strip_prefix("unix:")) {
        return path.starts_with('/').then(|| Some(format!("unix://{path}")));
    }
    let url = text.trim_end_matches('/');
    let authority = url.strip_prefix("grpc://").or(url.strip_prefix("grpcs://"))?;
    let port = authority.rsplit_once(':').filter(|_| !authority.ends_with(']'));
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b".-_:[]".contains(&byte);
    let has_good_port =
        port.is_none_or(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok());
    (authority.bytes().all(is_plain) && has_good_port).then(|| Some(url.to_owned()))
}

/// Bytes, with an optional K, M, G or T for powers of 1024.
pub fn parse_size(text: &str) -> Option<u64> {
    let number = text.trim_end_matches(char::is_alphabetic);
    let unit = text[number.len()..].to_ascii_uppercase();
    let unit = unit.strip_suffix("IB").or(unit.strip_suffix('B')).unwrap_or(&unit);
    let power = ["", "K", "M", "G", "T"].iter().position(|known| *known == unit)?;
    let number = number.trim().parse::<f64>().ok().filter(|number| *number >= 0.0)?;
    Some((number * (1u64 << (10 * power)) as f64) as u64)
}
