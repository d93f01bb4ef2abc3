//! Where a sink sends records over the network.

use http::{HeaderMap, Uri};
use stackglot_model::Trigger;
use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

/// What an `otlp` or `sentry` sink has in place of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remote {
    /// One for each signal that it sends.
    pub endpoints: Vec<Endpoint>,
    /// The labels, and what the environment says of this service, under the protocol's names.
    pub resource: BTreeMap<String, String>,
}

/// Where one signal goes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    /// What is sent.
    pub signal: Signal,
    /// Its path may be a secret, so messages show only its [`Host`].
    pub url: Uri,
    /// Each value is marked as sensitive.
    pub headers: HeaderMap,
    /// A PEM file with the authorities to trust, in place of the system's.
    pub certificate: Option<PathBuf>,
    /// How long one request may take.
    pub timeout: Duration,
}

/// A kind of request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Signal {
    /// OTLP's.
    Logs,
    /// OTLP's.
    Profiles,
    /// Sentry's.
    Events,
}

impl Signal {
    /// Whether it carries records of this trigger.
    pub fn takes(self, trigger: Trigger) -> bool {
        self == Self::Profiles
            || trigger.is_of_exceptions()
            || matches!(trigger, Trigger::Mark | Trigger::JniError)
    }
}

/// One of the start-up option `endpoints`, or the start of a URL. What it leaves out can be anything.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Host {
    is_secure: Option<bool>,
    name: String,
    port: Option<u16>,
}

impl Host {
    /// That of a URL. `None` unless that is of `http` or `https`, with a valid port and no user.
    pub fn of(url: &Uri) -> Option<Self> {
        let (name, port) = (url.host().filter(|it| !it.is_empty())?, url.port_u16());
        let written = port.map_or_else(|| name.to_owned(), |port| format!("{name}:{port}"));
        (url.authority()?.as_str() == written).then_some(())?;
        let is_secure = match url.scheme_str() {
            Some(scheme @ ("http" | "https")) => Some(scheme == "https"),
            Some(_) => return None,
            None => None,
        };
        let port = port.or(is_secure.map(|is_secure| if is_secure { 443 } else { 80 }));
        Some(Self { is_secure, name: name.to_ascii_lowercase(), port })
    }

    /// Whether the other is among those that it stands for.
    pub fn allows(&self, other: &Self) -> bool {
        self.name == other.name
            && (self.port.is_none() || self.port == other.port)
            && (self.is_secure.is_none() || self.is_secure == other.is_secure)
    }

    /// Whether its URL is of `https`.
    pub fn is_secure(&self) -> bool {
        self.is_secure == Some(true)
    }

    /// Whether it is this machine.
    pub fn is_loopback(&self) -> bool {
        let address = self.name.trim_matches(['[', ']']).parse::<std::net::IpAddr>();
        self.name == "localhost" || address.is_ok_and(|it| it.is_loopback())
    }
}

impl FromStr for Host {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url = text.parse::<Uri>().ok().filter(|_| !text.contains(['*', '?', '#']));
        url.filter(|it| matches!(it.path(), "" | "/")).and_then(|it| Self::of(&it)).ok_or(
            "each of `endpoints` is `HOST`, `HOST:PORT` or `https://HOST:PORT`, with no path or wildcard",
        )
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = self.is_secure.map(|is_secure| if is_secure { "https://" } else { "http://" });
        write!(f, "{}{}", scheme.unwrap_or_default(), self.name)?;
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}
