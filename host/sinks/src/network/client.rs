//! One HTTP request, with a bound on its time and on its answer.

use stackglot_policy::{Endpoint, Host, Signal};
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use ureq::config::Config;
use ureq::http::{Request, Response, Uri, header};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::time::Duration;
use ureq::unversioned::transport::{DefaultConnector, NextTimeout};
use ureq::{Agent, Error, Proxy};

/// No more of an answer is read.
const MAX_ANSWER: u64 = 64 << 10;
const MAX_CERTIFICATES: u64 = 4 << 20;
const BUFFER: usize = 32 << 10;

/// A connection to one endpoint, which is opened when it is needed.
pub(super) struct Client {
    pub(super) endpoint: Arc<Endpoint>,
    agent: Option<Agent>,
}

impl Client {
    pub(super) fn new(endpoint: Arc<Endpoint>) -> Self {
        Self { endpoint, agent: None }
    }

    /// The error says why there is no answer, and holds nothing that the receiver has sent.
    pub(super) fn post(&mut self, body: &[u8]) -> Result<Response<Vec<u8>>, String> {
        // After a failure it is made afresh, since the file of authorities may have been renewed.
        let agent = self.agent.take().map_or_else(|| agent(&self.endpoint), Ok)?;
        let Endpoint { signal, url, headers, timeout, .. } = &*self.endpoint;
        let kind = match signal {
            Signal::Events => "application/x-sentry-envelope",
            Signal::Logs | Signal::Profiles => "application/x-protobuf",
        };
        let mut request = Request::post(url)
            .header(header::CONTENT_TYPE, kind)
            .header(header::CONTENT_ENCODING, "gzip");
        request.headers_mut().into_iter().for_each(|all| all.extend(headers.clone()));
        let send = || {
            let (head, answer) = agent.run(request.body(body)?)?.into_parts();
            let mut bytes = Vec::new();
            answer.into_reader().take(MAX_ANSWER).read_to_end(&mut bytes)?;
            Ok(Response::from_parts(head, bytes))
        };
        let answer = send().map_err(|error| match error {
            Error::Timeout(_) => format!("it has not answered in {timeout:?}"),
            Error::Protocol(_) | Error::Http(_) | Error::LargeResponseHeader(..) => {
                "its answer is not HTTP/1.1, as at a port for gRPC or TLS".to_owned()
            }
            Error::Io(error) => error.to_string(),
            error => error.to_string(),
        })?;
        self.agent = Some(agent);
        Ok(answer)
    }
}

/// It follows no redirect, which could take records and secrets to another host.
fn agent(endpoint: &Endpoint) -> Result<Agent, String> {
    let host = Host::of(&endpoint.url).ok_or("its URL has no host")?;
    let roots = if host.is_secure() { roots(endpoint.certificate.as_deref())? } else { Vec::new() };
    #[expect(
        deprecated,
        reason = "the other provider is a large C library, which every JVM would load"
    )]
    let provider = rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(Arc::new(provider))
        .root_certs(RootCerts::Specific(Arc::new(roots)));
    // A proxy would see the secrets of a request that is not encrypted.
    let proxy = Proxy::try_from_env().filter(|_| host.is_secure() && !host.is_loopback());
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .proxy(proxy)
        .max_redirects(0)
        .http_status_as_error(false)
        .timeout_global(Some(endpoint.timeout))
        .input_buffer_size(BUFFER)
        .max_response_header_size(BUFFER / 2)
        .output_buffer_size(BUFFER)
        .user_agent(concat!("stackglot/", env!("CARGO_PKG_VERSION")));
    Ok(Agent::with_parts(config.build(), DefaultConnector::new(), OnThisThread))
}

/// To time a lookup, ureq would start a thread for each request. The system's resolver has a limit of its own.
#[derive(Debug)]
struct OnThisThread;

impl Resolver for OnThisThread {
    fn resolve(
        &self,
        url: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, Error> {
        DefaultResolver::default().resolve(
            url,
            config,
            NextTimeout { after: Duration::NotHappening, ..timeout },
        )
    }
}

fn roots(file: Option<&Path>) -> Result<Vec<Certificate<'static>>, String> {
    let Some(path) = file else {
        let all = rustls_native_certs::load_native_certs().certs;
        let all = Vec::from_iter(all.iter().map(|it| Certificate::from_der(it).to_owned()));
        let fix = "this system has no certificates of authorities; name a file in `certificate`";
        return if all.is_empty() { Err(fix.to_owned()) } else { Ok(all) };
    };
    let mut pem = Vec::new();
    stackglot_policy::open_regular(path)
        .and_then(|file| file.take(MAX_CERTIFICATES).read_to_end(&mut pem))
        .map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    let pem = pem.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&pem);
    let certificates =
        ureq::tls::parse_pem(pem).map_while(Result::ok).filter_map(|item| match item {
            ureq::tls::PemItem::Certificate(certificate) => Some(certificate),
            _ => None,
        });
    Some(Vec::from_iter(certificates))
        .filter(|all| !all.is_empty())
        .ok_or_else(|| format!("{} has no certificate in PEM", path.display()))
}
