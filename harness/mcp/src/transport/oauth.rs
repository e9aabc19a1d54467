//! Access tokens from `token_url`, shared by all sessions of a server.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use reqwest::Url;
use reqwest::header::{ACCEPT, HeaderValue};
use serde_json::Value;
use troika_config::{OAuth, Secret};
use troika_core::body::read_bounded;

use super::client::client;
use crate::error::{describe, first_words};
use crate::secrets::RecentTokens;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_REPLY_BYTES: usize = 1 << 20;
const DEFAULT_TOKEN_LIFETIME: Duration = Duration::from_secs(3600);

pub(crate) struct Tokens {
    pub oauth: OAuth,
    /// Held during a fetch, since a refresh token may be good only once.
    grant: tokio::sync::Mutex<Grant>,
    issued: RecentTokens,
}

struct Grant {
    access: Option<Access>,
    refresh_token: Option<Secret>,
}

struct Access {
    header: HeaderValue,
    /// By the wall clock, which goes on while a laptop sleeps.
    issued: SystemTime,
    good_for: Duration,
}

impl Tokens {
    pub fn new(oauth: &OAuth) -> Arc<Self> {
        let grant = Grant { access: None, refresh_token: oauth.refresh_token.clone() };
        Arc::new(Self { oauth: oauth.clone(), grant: grant.into(), issued: RecentTokens::default() })
    }

    /// An `Authorization` value that is not about to expire, fetched anew if the kept one is the `rejected` one.
    pub async fn header(self: &Arc<Self>, rejected: Option<HeaderValue>) -> Result<HeaderValue, String> {
        let tokens = self.clone();
        // On a task of its own, so that a cancelled call cannot lose a rotated refresh token.
        let task = tokio::spawn(async move {
            let mut grant = tokens.grant.lock().await;
            let is_fresh = |access: &&Access| access.issued.elapsed().is_ok_and(|age| age < access.good_for);
            match grant.access.as_ref().filter(is_fresh) {
                Some(access) if Some(&access.header) != rejected.as_ref() => Ok(access.header.clone()),
                _ => tokens.fetch(&mut grant).await.map_err(|cause| format!("no OAuth token from token_url: {cause}")),
            }
        });
        task.await.map_err(|error| error.to_string())?
    }

    pub fn mask(&self, text: &str) -> String {
        self.issued.mask(text)
    }

    async fn fetch(&self, grant: &mut Grant) -> Result<HeaderValue, String> {
        let (oauth, issued) = (&self.oauth, SystemTime::now());
        let reply = self.ask(grant.refresh_token.as_ref()).await?;
        let text = |field: &str| reply[field].as_str().filter(|text| !text.is_empty());
        if let (Some(kept), Some(rotated)) = (&mut grant.refresh_token, text("refresh_token")) {
            self.issued.add(rotated);
            *kept = rotated.into();
        }
        let token = text(&oauth.token_field).ok_or_else(|| format!("the reply has no `{}`", oauth.token_field))?;
        self.issued.add(token);
        let kind = text(&oauth.token_type_field).unwrap_or(&oauth.default_token_type);
        // Issuers write `bearer`, and many servers know only `Bearer`.
        let kind = if kind.eq_ignore_ascii_case("bearer") { "Bearer" } else { kind };
        let mut header = HeaderValue::try_from(format!("{kind} {token}")).map_err(|_| "the token is malformed")?;
        header.set_sensitive(true);
        let seconds = reply[&oauth.expires_in_field].as_f64().or_else(|| text(&oauth.expires_in_field)?.parse().ok());
        let life =
            seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()).unwrap_or(DEFAULT_TOKEN_LIFETIME);
        grant.access =
            Some(Access { header: header.clone(), issued, good_for: life.saturating_sub(oauth.refresh_skew) });
        Ok(header)
    }

    async fn ask(&self, refresh_token: Option<&Secret>) -> Result<Value, String> {
        let oauth = &self.oauth;
        let mut form: BTreeMap<_, _> =
            oauth.extra_token_params.iter().map(|(name, value)| (name.as_str(), value.expose())).collect();
        let fields = [
            ("grant_type", Some(if refresh_token.is_some() { "refresh_token" } else { "client_credentials" })),
            ("refresh_token", refresh_token.map(Secret::expose)),
            ("client_id", oauth.client_id.as_deref()),
            ("client_secret", oauth.client_secret.as_ref().map(Secret::expose)),
            ("scope", oauth.scope.as_deref()),
            ("audience", oauth.audience.as_deref()),
        ];
        form.extend(fields.into_iter().filter_map(|(name, value)| Some((name, value?))));

        let url = Url::parse(&oauth.token_url).map_err(|error| error.to_string())?;
        let failed = |error: reqwest::Error| describe(&error.without_url());
        let request = client(&url).await?.post(url).header(ACCEPT, "application/json").timeout(REQUEST_TIMEOUT);
        let response = request.form(&form).send().await.map_err(failed)?;
        let status = response.status();
        let body = read_bounded(response.bytes_stream(), MAX_REPLY_BYTES).await.map_err(failed)?;
        let reply: Value = serde_json::from_slice(&body).unwrap_or_default();
        if status.is_success() && reply["error"].is_null() {
            return Ok(reply);
        }
        let [code, detail] = ["error", "error_description"].map(|field| reply[field].as_str().unwrap_or_default());
        Err(first_words(&format!("HTTP {status} {code} {detail}")))
    }
}
