//! A sink that sends. No message quotes a header, a DSN or a URL's path, since those hold secrets.

use super::{Fault, Validator, check_text, fault};
use crate::placeholders::{self, Unfilled};
use crate::syntax::{self, At, Secret};
use crate::{Endpoint, Host, Remote, Signal};
use http::Uri;
use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use percent_encoding::percent_decode_str;
use std::collections::BTreeMap;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

const DEFAULT_ENDPOINT: &str = "http://localhost:4318";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_HEADERS: usize = 32;
const MAX_TIMEOUT: Duration = Duration::from_secs(60);

/// They say where a request goes and how it is read, so the agent alone sets them.
const RESERVED: [HeaderName; 7] = [
    header::HOST,
    header::CONNECTION,
    header::CONTENT_ENCODING,
    header::CONTENT_LENGTH,
    header::CONTENT_TYPE,
    header::EXPECT,
    header::TRANSFER_ENCODING,
];

type Labels = BTreeMap<String, String>;

impl Validator<'_> {
    /// A fault of the environment is none of the file's, so it stops only this sink.
    pub(super) fn otlp(
        &mut self,
        name: &str,
        sink: &syntax::Sink,
        table: &Range<usize>,
        labels: &Labels,
    ) -> Result<Remote, Fault> {
        let chosen = |signal: &Signal| {
            sink.signals.as_ref().is_none_or(|all| all.items.iter().any(|it| it.value.0 == *signal))
        };
        let mut signals =
            Vec::from_iter([Signal::Logs, Signal::Profiles].into_iter().filter(chosen));
        if sink.endpoint.is_none() && signals.iter().any(|it| is_for_grpc(*it)) {
            let message = format!(
                "OTEL_EXPORTER_OTLP_PROTOCOL is `grpc`, and the sink `{name}` speaks HTTP, so it sends nothing; \
                 set `endpoint` to the collector's port for that, usually 4318"
            );
            self.warnings.push(fault(table, message));
            signals.clear();
        }
        let endpoints = signals.into_iter().map(|it| self.otlp_endpoint(sink, table, it));
        Ok(Remote { endpoints: endpoints.collect::<Result<_, _>>()?, resource: resource(labels) })
    }

    fn otlp_endpoint(
        &self,
        sink: &syntax::Sink,
        table: &Range<usize>,
        signal: Signal,
    ) -> Result<Endpoint, Fault> {
        let setting = |key| setting(signal, key);
        let path = if signal == Signal::Logs { "/v1/logs" } else { "/v1development/profiles" };
        let below = |base: &str| format!("{}{path}", base.trim_end_matches('/'));

        let standard = own(signal, "ENDPOINT").or_else(|| Some(below(&shared("ENDPOINT")?)));
        let (url, span, what) = match &sink.endpoint {
            Some(written) => {
                let base = filled(&written.value.0, &written.span)?
                    .map_err(|name| unset(&written.span, &name))?;
                if base.contains("/v1/") || base.contains("/v1development/") {
                    let fix =
                        "`endpoint` ends before `/v1/logs`, since each signal adds its own path";
                    return Err(fault(&written.span, fix));
                }
                (below(&base), &written.span, "`endpoint`")
            }
            None => {
                let url = standard.clone().unwrap_or_else(|| below(DEFAULT_ENDPOINT));
                (url, table, "OTEL_EXPORTER_OTLP_ENDPOINT")
            }
        };
        let (url, host) = self.allowed(&url, what).map_err(|why| fault(span, why))?;

        // The environment's secrets are for the environment's host, whatever the policy says.
        let standard = standard.as_deref().unwrap_or(DEFAULT_ENDPOINT).parse::<Uri>().ok();
        let is_standard = standard.as_ref().and_then(Host::of) == Some(host);
        let mut headers = HeaderMap::new();
        for (name, value) in
            setting("HEADERS").filter(|_| is_standard).iter().flat_map(|it| pairs(it))
        {
            add_header(&mut headers, &name, &value)
                .map_err(|why| fault(table, format!("in OTEL_EXPORTER_OTLP_HEADERS, {why}")))?;
        }
        let timeout = setting("TIMEOUT").and_then(|it| it.parse().ok()).filter(|it| *it > 0);
        let certificate = self.certificate(sink)?;
        Ok(Endpoint {
            signal,
            url,
            headers: with_own_headers(headers, sink)?,
            certificate: certificate
                .or_else(|| setting("CERTIFICATE").filter(|_| is_standard).map(PathBuf::from)),
            timeout: timeout.map_or(DEFAULT_TIMEOUT, Duration::from_millis).min(MAX_TIMEOUT),
        })
    }

    /// With no DSN in the environment it has no endpoint, as Sentry's own SDKs then send nothing.
    pub(super) fn sentry(
        &mut self,
        name: &str,
        sink: &syntax::Sink,
        table: &Range<usize>,
        labels: &Labels,
    ) -> Result<Remote, Fault> {
        let missing = || fault(table, "this sink has no DSN; add `dsn = \"{env:SENTRY_DSN}\"`");
        let written = sink.dsn.as_ref().ok_or_else(missing)?;
        let mut remote = Remote { endpoints: Vec::new(), resource: sentry_resource(labels) };
        let dsn = match filled(&written.value.0, &written.span)? {
            Ok(dsn) => dsn,
            Err(variable) => {
                let message = format!(
                    "the environment variable `{variable}` is not set, so the sink `{name}` sends nothing"
                );
                self.warnings.push(fault(&written.span, message));
                return Ok(remote);
            }
        };
        let at_dsn = |why: String| fault(&written.span, why);
        let Some((url, key)) = split_dsn(&dsn) else {
            let fix = "a DSN is `https://KEY@HOST/PROJECT`; copy it from the project's settings";
            let variable =
                written.value.0.strip_prefix("{env:").and_then(|it| it.strip_suffix('}'));
            let variable =
                variable.filter(|it| !it.contains('}')).ok_or_else(|| at_dsn(fix.into()))?;
            let message =
                format!("`{variable}` is no DSN, so the sink `{name}` sends nothing: {fix}");
            self.warnings.push(at_dsn(message));
            return Ok(remote);
        };
        let (url, _) = self.allowed(&url, "the DSN").map_err(at_dsn)?;
        let client = concat!("stackglot/", env!("CARGO_PKG_VERSION"));
        let auth = format!("Sentry sentry_version=7, sentry_client={client}, sentry_key={key}");
        let mut headers = HeaderMap::new();
        add_header(&mut headers, "x-sentry-auth", &auth).map_err(at_dsn)?;
        remote.endpoints.push(Endpoint {
            signal: Signal::Events,
            url,
            headers: with_own_headers(headers, sink)?,
            certificate: self.certificate(sink)?,
            timeout: DEFAULT_TIMEOUT,
        });
        Ok(remote)
    }

    fn certificate(&self, sink: &syntax::Sink) -> Result<Option<PathBuf>, Fault> {
        sink.certificate.as_ref().map(|written| self.path(written)).transpose()
    }

    /// A URL, if the start-up options let a sink send there.
    fn allowed(&self, url: &str, what: &str) -> Result<(Uri, Host), String> {
        let parsed = url.parse::<Uri>().ok().filter(|it| it.scheme().is_some());
        let parsed = parsed.filter(|_| !url.contains(['?', '#']));
        let Some((host, url)) = parsed.as_ref().and_then(Host::of).zip(parsed) else {
            return Err(format!(
                "{what} is no URL such as `http://HOST:4318`; it starts with `http://` or `https://`, \
                 and has no user or query"
            ));
        };
        match &self.options.endpoints {
            Some(all) if all.iter().any(|it| it.allows(&host)) => Ok((url, host)),
            Some(_) => Err(format!("{host} is not among the start-up option `endpoints`")),
            None if self.options.output_dir.is_some() => Err(format!(
                "with `output_dir`, a sink sends only to the hosts in the start-up option `endpoints`; \
                 add `endpoints={host}`"
            )),
            None => Ok((url, host)),
        }
    }
}

fn own(signal: Signal, key: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_{}_{key}", <&str>::from(signal).to_ascii_uppercase()))
}

fn shared(key: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_{key}"))
}

fn setting(signal: Signal, key: &str) -> Option<String> {
    own(signal, key).or_else(|| shared(key))
}

fn is_for_grpc(signal: Signal) -> bool {
    setting(signal, "ENDPOINT").is_some()
        && setting(signal, "PROTOCOL").is_some_and(|it| it == "grpc")
}

fn variable(name: &str) -> Option<String> {
    Some(std::env::var(name).ok()?.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Of `KEY=VALUE,...`, as OpenTelemetry's variables have them.
fn pairs(text: &str) -> impl Iterator<Item = (String, String)> {
    let decoded = |text: &str| percent_decode_str(text.trim()).decode_utf8_lossy().into_owned();
    let pairs = text.split(',').filter_map(|pair| pair.split_once('='));
    pairs.map(move |(key, value)| (decoded(key), decoded(value)))
}

fn unset(span: &Range<usize>, name: &str) -> Fault {
    fault(span, format!("the environment variable `{name}` is not set; set it, or change this key"))
}

/// The inner error is the name of a variable that is not set. A secret from a file often ends in a newline.
fn filled(written: &str, span: &Range<usize>) -> Result<Result<String, String>, Fault> {
    check_text(&At { value: written.to_owned(), span: span.clone() })?;
    match placeholders::fill(written) {
        Ok(value) => Ok(Ok(value.trim().to_owned())),
        Err(Unfilled::Unset(name)) => Ok(Err(name)),
        Err(Unfilled::Malformed(_)) => Err(fault(
            span,
            "write `{env:NAME}` for an environment variable, with no `$`, and `{{` or `}}` for a brace",
        )),
    }
}

fn add_header(headers: &mut HeaderMap, name: &str, value: &str) -> Result<(), String> {
    let name =
        HeaderName::try_from(name).map_err(|_| "a header's name is one word, with no `:`")?;
    if RESERVED.contains(&name) {
        return Err(format!("the agent sets the header `{name}` itself; remove it"));
    }
    let value = HeaderValue::try_from(value).ok().filter(|it| it.to_str().is_ok());
    let mut value = value.ok_or("a header's value is ASCII text on one line")?;
    value.set_sensitive(true);
    headers.insert(name, value);
    Ok(())
}

fn with_own_headers(mut headers: HeaderMap, sink: &syntax::Sink) -> Result<HeaderMap, Fault> {
    let Some(At { value: Secret(table), span }) = &sink.headers else { return Ok(headers) };
    if table.len() > MAX_HEADERS {
        return Err(fault(span, format!("this is past the limit of {MAX_HEADERS} headers")));
    }
    for (name, written) in table {
        let value = filled(written, span)?.map_err(|name| unset(span, &name))?;
        add_header(&mut headers, name, &value).map_err(|why| fault(span, why))?;
    }
    Ok(headers)
}

/// The URL for envelopes, and the public key.
fn split_dsn(dsn: &str) -> Option<(String, &str)> {
    let (scheme, rest) = dsn.split_once("://")?;
    let (keys, rest) = rest.split_once('@')?;
    let (base, project) = rest.trim_end_matches('/').rsplit_once('/')?;
    let is_word = |it: &&str| {
        !it.is_empty() && it.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
    };
    let (key, project) = (keys.split(':').next().filter(is_word)?, Some(project).filter(is_word)?);
    Some((format!("{scheme}://{base}/api/{project}/envelope/"), key))
}

fn host_name() -> String {
    placeholders::fill("{host}").unwrap_or_default()
}

/// The labels come first, and then `OTEL_SERVICE_NAME`, `OTEL_RESOURCE_ATTRIBUTES` and what the agent knows.
fn resource(labels: &Labels) -> Labels {
    let mut all = Labels::from([("host.name".to_owned(), host_name())]);
    all.extend(labels.get("service").map(|name| ("service.name".to_owned(), name.clone())));
    all.extend(variable("OTEL_RESOURCE_ATTRIBUTES").iter().flat_map(|it| pairs(it)));
    all.extend(variable("OTEL_SERVICE_NAME").map(|name| ("service.name".to_owned(), name)));
    all.extend(labels.clone());
    all
}

/// A label comes first, then Sentry's variable, and then what OpenTelemetry has been told.
fn sentry_resource(labels: &Labels) -> Labels {
    let standard = resource(labels);
    let sources = [
        ("release", "SENTRY_RELEASE", "service.version"),
        ("environment", "SENTRY_ENVIRONMENT", "deployment.environment.name"),
        ("server_name", "SENTRY_NAME", "host.name"),
        ("service", "OTEL_SERVICE_NAME", "service.name"),
    ];
    let found = sources.into_iter().filter_map(|(key, name, attribute)| {
        let value = labels.get(key).cloned().or_else(|| variable(name));
        Some((key.to_owned(), value.or_else(|| standard.get(attribute).cloned())?))
    });
    found.collect()
}
