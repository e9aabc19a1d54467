//! One vendor's HTTP API: where its key may go, retries, size limits and error messages.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, Url, header, redirect};
use serde_json::Value;
use tokio::sync::OnceCell;
use troika_config::{Provider, Redactor, Secret, Settings};
use troika_core::address::is_loopback_host;
use troika_core::body::read_bounded;
use troika_core::causes::root_cause;
use troika_core::{Error, Result, text};

const MAX_BYTES: usize = 200 << 20;
const MAX_REDIRECTS: usize = 5;
const ATTEMPTS: u64 = 3;
const MAX_RETRY_DELAY_SECONDS: u64 = 30;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Vendor {
    OpenAi,
    Gemini,
}

impl Vendor {
    fn row(self) -> Option<&'static troika_config::Vendor> {
        let provider = if self == Self::OpenAi { Provider::OpenAi } else { Provider::Gemini };
        troika_config::Vendor::all().iter().find(|row| row.provider == provider)
    }
}

#[derive(Clone)]
pub(crate) struct Api {
    pub vendor: Vendor,
    base: String,
    key: Secret,
    redactor: Redactor,
    client: Arc<OnceCell<Client>>,
}

impl Api {
    /// A key goes only where the user already sends it: a gateway's key never reaches the vendor.
    pub fn find(vendor: Vendor, settings: &Settings) -> Option<Self> {
        let env = &settings.env;
        let row = vendor.row()?;
        let key = Secret::new(row.key_in(env)?);
        let address = row.url_in(env);
        let base = match (&address, settings.config.models.iter().find(|model| model.api_key.as_ref() == Some(&key))) {
            (Some(address), _) => address,
            (None, Some(model)) if model.vendor().name != row.name => return None,
            (None, model) => model.and_then(|model| model.base_url.as_deref()).or(row.base_url)?,
        };
        let mut base = base.trim().trim_end_matches('/').trim_end_matches("/chat/completions").to_owned();
        if vendor == Vendor::Gemini && !base.ends_with("/v1beta") {
            base += "/v1beta";
        }
        Some(Self { vendor, base, key, redactor: settings.redactor(), client: Arc::default() })
    }

    pub fn is_vendors_own(&self) -> bool {
        self.vendor.row().is_some_and(|row| row.owns(&self.base))
    }

    pub async fn post(&self, path: &str, body: impl Fn(RequestBuilder) -> RequestBuilder) -> Result<Vec<u8>> {
        let response = self.send(Method::POST, &self.url(path)?, body).await?;
        self.read(response).await
    }

    /// Gets a path under the API, or a whole address that the API gave.
    pub async fn get(&self, place: &str) -> Result<Vec<u8>> {
        let mut url = Url::parse(place).or_else(|_| self.url(place))?;
        for _ in 0..MAX_REDIRECTS {
            let response = self.send(Method::GET, &url, |request| request).await?;
            let next = response.headers().get(header::LOCATION).and_then(|next| url.join(next.to_str().ok()?).ok());
            match next.filter(|_| response.status().is_redirection()) {
                Some(next) => url = next,
                None => return self.read(response).await,
            }
        }
        Err(self.failure("redirects without end"))
    }

    pub fn json(&self, body: &[u8]) -> Result<Value> {
        serde_json::from_slice(body).map_err(|_| self.unexpected("JSON", body))
    }

    pub fn base64(&self, text: &str) -> Result<Vec<u8>> {
        BASE64_STANDARD.decode(text).map_err(|_| self.failure("sent a damaged file"))
    }

    pub fn unexpected(&self, wanted: &str, body: &[u8]) -> Error {
        self.failure(format!("sent no {wanted}, but: {}", String::from_utf8_lossy(&body[..body.len().min(4096)])))
    }

    /// `what` continues a sentence that starts with the server's name.
    pub fn failure(&self, what: impl std::fmt::Display) -> Error {
        let host = self.url("").ok().and_then(|url| url.host_str().map(str::to_owned)).unwrap_or_default();
        Error::failed(text::one_line(&self.redactor.redact(&format!("{host} {what}")), 500))
    }

    fn url(&self, path: &str) -> Result<Url> {
        Url::parse(&format!("{}/{path}", self.base)).map_err(|error| Error::failed(format!("bad base URL: {error}")))
    }

    /// A POST is billed, so it is repeated only when the server has plainly turned it away.
    async fn send(
        &self,
        method: Method,
        url: &Url,
        body: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response> {
        let client = self.client.get_or_try_init(|| self.connect()).await?;
        let (is_free, is_home) = (method == Method::GET, url.origin() == self.url("")?.origin());
        let mut attempt = 0;
        loop {
            attempt += 1;
            let request = body(client.request(method.clone(), url.clone()));
            let request = match self.vendor {
                _ if !is_home => request,
                Vendor::OpenAi => request.bearer_auth(self.key.expose()),
                Vendor::Gemini => request.header("x-goog-api-key", self.key.expose()),
            };
            let (error, can_retry, pause) = match request.send().await {
                Ok(response) if response.status().as_u16() < 400 => return Ok(response),
                Ok(response) => {
                    let status = response.status();
                    let pause = retry_after(&response);
                    let (error, is_spent) = match self.read_body(response).await {
                        Ok(body) => (self.refusal(status, &body), is_quota_spent(&body)),
                        Err(error) => (error, false),
                    };
                    let is_busy = matches!(status.as_u16(), 429 | 503) && !is_spent;
                    (error, is_busy || (is_free && status.is_server_error()), pause)
                }
                Err(error) => (self.broken(error), is_free, None),
            };
            let pause = pause.unwrap_or(attempt);
            if !can_retry || attempt == ATTEMPTS || pause > MAX_RETRY_DELAY_SECONDS {
                return Err(error);
            }
            tokio::time::sleep(Duration::from_secs(pause)).await;
        }
    }

    /// Loading the system's certificates takes time, so it waits for the first call.
    async fn connect(&self) -> Result<Client> {
        let mut builder = Client::builder().redirect(redirect::Policy::none());
        builder = builder.connect_timeout(Duration::from_secs(30)).read_timeout(Duration::from_secs(300));
        if self.url("")?.host_str().is_some_and(is_loopback_host) {
            builder = builder.no_proxy();
        }
        let built = tokio::task::spawn_blocking(|| builder.build()).await.map_err(Error::failed)?;
        built.map_err(|error| self.broken(error))
    }

    /// Returns the body of a successful response. Any other status is an error.
    async fn read(&self, response: Response) -> Result<Vec<u8>> {
        let status = response.status();
        let body = self.read_body(response).await?;
        if status.is_success() { Ok(body) } else { Err(self.refusal(status, &body)) }
    }

    async fn read_body(&self, response: Response) -> Result<Vec<u8>> {
        let body = read_bounded(response.bytes_stream(), MAX_BYTES).await.map_err(|error| self.broken(error))?;
        if body.len() > MAX_BYTES {
            return Err(self.failure(format!("sent over {} MiB", MAX_BYTES >> 20)));
        }
        Ok(body)
    }

    fn refusal(&self, status: StatusCode, body: &[u8]) -> Error {
        let json = self.json(body).unwrap_or_default();
        let plain = String::from_utf8_lossy(body);
        let hint = if status == 404 { " (it may lack this API, or the model that TROIKA_*_MODEL sets)" } else { "" };
        self.failure(format!("answered {status}{hint}: {}", json["error"]["message"].as_str().unwrap_or(&plain)))
    }

    fn broken(&self, error: reqwest::Error) -> Error {
        self.failure(format!("could not be reached: {}", root_cause(&error.without_url())))
    }
}

fn retry_after(response: &Response) -> Option<u64> {
    response.headers().get(header::RETRY_AFTER)?.to_str().ok()?.parse().ok()
}

/// Whether an error body has OpenAI's or Gemini's code for a spent quota, which a retry would not fix.
fn is_quota_spent(body: &[u8]) -> bool {
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    let error = &body["error"];
    let mut details = error["details"].as_array().into_iter().flatten();
    error["code"] == "insufficient_quota"
        || error["type"] == "insufficient_quota"
        || details.any(|detail| detail["@type"] == "type.googleapis.com/google.rpc.QuotaFailure")
}
