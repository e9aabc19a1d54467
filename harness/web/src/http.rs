//! HTTP with bounds: the clients and their proxies, a short retry, and bodies of limited size.

use std::io::Read;
use std::time::Duration;

use flate2::read::{MultiGzDecoder, ZlibDecoder};
use reqwest::header::{CONTENT_ENCODING, HeaderName, RETRY_AFTER};
use reqwest::{Client, NoProxy, Proxy, RequestBuilder, Response, StatusCode, redirect};
use serde_json::Value;
use tokio::sync::OnceCell;
use troika_config::{Env, Secret, WebConfig};
use troika_core::body::read_bounded;
use troika_core::causes::root_cause;
use troika_core::{Error, Result, text};

use crate::address::{self, Guard, GuardedResolver};
use crate::blocking::blocking;

const USER_AGENT: &str = concat!("Mozilla/5.0 (compatible; troika/", env!("CARGO_PKG_VERSION"), ")");
const RETRIES: u32 = 2;
const MAX_RETRY_DELAY: Duration = Duration::from_secs(5);
const MAX_ANSWER_BYTES: usize = 8 << 20;

pub(crate) struct Clients {
    /// Absent if private addresses are allowed.
    pub guard: Option<Guard>,
    /// The proxies for http and https.
    proxies: [Option<Secret>; 2],
    unproxied: String,
    open: OnceCell<Client>,
    guarded: OnceCell<Client>,
}

impl Clients {
    pub fn new(config: &WebConfig, env: &Env, guard: Guard) -> Self {
        let variable = |name: &str| env.get(name).or_else(|| env.get(&name.to_uppercase()));
        let proxy = |name| config.proxy.clone().or_else(|| variable(name).or(variable("all_proxy")).map(Secret::new));
        let listed = variable("no_proxy").filter(|_| config.proxy.is_none()).unwrap_or_default();
        Self {
            guard: (!config.allow_private_addresses).then_some(guard),
            proxies: ["http_proxy", "https_proxy"].map(proxy),
            unproxied: format!("localhost,127.0.0.0/8,::1,{listed}"),
            open: OnceCell::new(),
            guarded: OnceCell::new(),
        }
    }

    /// For endpoints that the settings name, and for pages that need no guard.
    pub async fn open(&self) -> Result<&Client> {
        self.open.get_or_try_init(|| async { build(self.proxies()?, None).await }).await
    }

    pub async fn for_pages(&self) -> Result<&Client> {
        let Some(guard) = self.guard.clone() else { return self.open().await };
        let host = |proxy: &Secret| Some(address::parse(proxy.expose()).ok()?.host_str()?.to_owned());
        let resolver = GuardedResolver { guard, proxy_hosts: self.proxies.iter().flatten().filter_map(host).collect() };
        self.guarded.get_or_try_init(|| async { build(self.proxies()?, Some(resolver)).await }).await
    }

    /// Whether a page may go through a proxy, which looks names up by itself.
    pub fn has_proxy(&self) -> bool {
        self.proxies.iter().any(Option::is_some)
    }

    fn proxies(&self) -> Result<Vec<Proxy>> {
        let [http, https] = self.proxies.each_ref().map(|proxy| proxy.as_ref().map(Secret::expose));
        let proxies = http.map(Proxy::http).into_iter().chain(https.map(Proxy::https));
        let proxies = proxies.map(|proxy| Ok(proxy?.no_proxy(NoProxy::from_string(&self.unproxied))));
        proxies.collect::<reqwest::Result<_>>().map_err(|_| Error::failed("the proxy's address is not valid"))
    }
}

/// No client follows redirects: a key must not travel on, and each hop of a page is checked.
async fn build(proxies: Vec<Proxy>, guard: Option<GuardedResolver>) -> Result<Client> {
    blocking(move || {
        let builder = || {
            let builder = Client::builder().user_agent(USER_AGENT).redirect(redirect::Policy::none()).no_proxy();
            let builder = proxies.iter().cloned().fold(builder, |builder, proxy| builder.proxy(proxy));
            guard.iter().cloned().fold(builder, |builder, guard| builder.dns_resolver(guard))
        };
        // A machine without root certificates can still speak plain http.
        builder().build().or_else(|_| builder().tls_certs_only([]).build()).map_err(cause)
    })
    .await
}

/// The innermost cause, which names no address and so no key.
fn cause(error: reqwest::Error) -> Error {
    Error::failed(root_cause(&error.without_url()))
}

pub(crate) async fn within<T>(limit: Duration, work: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| Error::failed(format!("timed out after {} s", limit.as_secs()));
    tokio::time::timeout(limit, work).await.map_err(late)?
}

pub(crate) fn header(response: &Response, name: HeaderName) -> String {
    response
        .headers()
        .get(name)
        .map(|value| String::from_utf8_lossy(value.as_bytes()).trim().into())
        .unwrap_or_default()
}

/// Sends `request`, and again if the server is busy and asks for no long wait.
pub(crate) async fn send(request: RequestBuilder) -> Result<Response> {
    for attempt in 0..RETRIES {
        let Some(copy) = request.try_clone() else { break };
        let response = copy.send().await.map_err(cause)?;
        let wait = Duration::from_secs(header(&response, RETRY_AFTER).parse().unwrap_or(1 << attempt));
        let is_busy = matches!(response.status(), StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE);
        if !is_busy || wait > MAX_RETRY_DELAY {
            return Ok(response);
        }
        tokio::time::sleep(wait).await;
    }
    request.send().await.map_err(cause)
}

/// At most `most` bytes of the unpacked body, and whether there were more.
pub(crate) async fn body(response: Response, most: usize) -> Result<(Vec<u8>, bool)> {
    let packing = header(&response, CONTENT_ENCODING).to_lowercase();
    let broke = |error| Error::failed(format!("the answer broke off: {}", cause(error)));
    let bytes = read_bounded(response.bytes_stream(), most).await.map_err(broke)?;
    let is_cut = bytes.len() > most;
    blocking(move || {
        let unpacker: Option<Box<dyn Read + '_>> = match packing.as_str() {
            "gzip" | "x-gzip" => Some(Box::new(MultiGzDecoder::new(&bytes[..]))),
            "deflate" => Some(Box::new(ZlibDecoder::new(&bytes[..]))),
            "br" | "zstd" => {
                return Err(Error::failed(format!("it is packed with {packing}, which was not asked for")));
            }
            _ => None,
        };
        let unpack = |unpacker: Box<dyn Read + '_>| {
            let mut plain = Vec::new();
            match unpacker.take(most as u64 + 1).read_to_end(&mut plain) {
                Err(error) if !is_cut => Err(Error::failed(format!("its compression is corrupt: {error}"))),
                _ => Ok(plain),
            }
        };
        let mut plain = unpacker.map(unpack).transpose()?.unwrap_or(bytes);
        let is_cut = is_cut || plain.len() > most;
        plain.truncate(most);
        Ok((plain, is_cut))
    })
    .await
}

/// A vendor's answer to an API request, with any status.
pub(crate) struct Answer {
    pub status: StatusCode,
    bytes: Vec<u8>,
    is_cut: bool,
}

/// Sends an API request and reads its answer.
pub(crate) async fn ask(request: RequestBuilder) -> Result<Answer> {
    let response = send(request).await?;
    let status = response.status();
    let (bytes, is_cut) = body(response, MAX_ANSWER_BYTES).await?;
    Ok(Answer { status, bytes, is_cut })
}

impl Answer {
    /// Returns the body of a successful answer. A refusal is an error with the vendor's own reason, without `key`.
    pub fn into_body(self, key: &str) -> Result<Vec<u8>> {
        let Self { status, bytes, is_cut } = self;
        if status.is_success() {
            return if is_cut { Err(Error::failed("the answer is too large")) } else { Ok(bytes) };
        }
        let body: Value = serde_json::from_slice(&bytes[..bytes.len().min(64 << 10)]).unwrap_or_default();
        let places = ["/error", "/message", "/detail/error", "/error/detail", "/error/message", "/detail"];
        let reason = places.iter().find_map(|place| body.pointer(place)?.as_str()).unwrap_or_default();
        let reason = if key.is_empty() { reason.to_owned() } else { reason.replace(key, "***") };
        let advice = match status.as_u16() {
            401 | 403 if !key.is_empty() => ". Check the API key",
            300..=399 => ". Set `base_url` to where it redirects",
            _ => "",
        };
        let message = format!("HTTP {status} {}", text::one_line(&reason, 200));
        Err(Error::failed(format!("{}{advice}", message.trim_end())))
    }
}

pub(crate) fn json(bytes: &[u8]) -> Result<Value> {
    serde_json::from_slice(bytes).map_err(|_| Error::failed("the answer is not JSON. Check `base_url`"))
}

/// `path` under the settings' `base_url` or else `usual`. A base may already hold a start of the path.
pub(crate) fn endpoint(base_url: Option<&str>, usual: &str, path: &str) -> String {
    let base = base_url.unwrap_or(usual).trim_end_matches('/');
    let starts = path.match_indices('/').map(|(at, _)| &path[..at]).chain([path]).rev();
    format!(
        "{}{path}",
        starts.filter_map(|start| base.strip_suffix(start)).find(|rest| !rest.ends_with('/')).unwrap_or(base)
    )
}
