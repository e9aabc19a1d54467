//! Searching the web and reading its pages: as functions on [`Web`], and as the tools `web_search` and `web_fetch`.

mod address;
mod charset;
mod fetch;
mod html;
mod http;
mod markdown;
mod readers;
mod results;
mod search;
#[cfg(test)]
mod tests;
mod tools;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use troika_config::{FetchConfig, Redactor, SearchConfig, Settings};
use troika_core::{Error, Result, Tool};

use crate::address::Guard;
use crate::http::Clients;
pub use crate::results::seen;

/// One result of a search.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Hit {
    pub title: String,
    pub url: String,
    pub content: String,
}

/// A page that was read. Its title and text are a stranger's.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Page {
    /// Where the redirects ended.
    pub url: String,
    pub title: String,
    pub markdown: String,
}

/// The web, as some settings allow it. Cheap to make and to clone: nothing is set up until the first request.
#[derive(Clone)]
pub struct Web {
    shared: Arc<Shared>,
    /// The most that one result of a tool may take.
    result_bytes: usize,
}

struct Shared {
    enabled: bool,
    search: SearchConfig,
    fetch: FetchConfig,
    clients: Clients,
    redactor: Redactor,
    /// The last long pages by the address asked for, so that their parts fit together.
    recent: Mutex<VecDeque<(String, Arc<Page>)>>,
}

impl Web {
    pub fn new(settings: &Settings) -> Self {
        Self::guarded(settings, Guard::default())
    }

    fn guarded(settings: &Settings, guard: Guard) -> Self {
        let (config, env) = (&settings.config.web, &settings.env);
        let mut fetch = config.fetch.clone();
        fetch.api_key = fetch.api_key.or_else(|| search::key_in(env, &fetch.provider));
        let shared = Shared {
            enabled: config.enabled,
            search: search::choose(config.search.clone(), env),
            fetch,
            clients: Clients::new(config, env, guard),
            redactor: settings.redactor(),
            recent: Mutex::default(),
        };
        let cap = settings.config.tool_output.externalize_min_chars;
        Self { shared: Arc::new(shared), result_bytes: if cap == 0 { usize::MAX } else { cap } }
    }

    /// The same web, with tools whose results pass the output cap of a model with a window of `tokens`.
    pub fn for_window(&self, tokens: u64) -> Self {
        let bytes = usize::try_from(tokens / 2).unwrap_or(usize::MAX);
        Self { shared: self.shared.clone(), result_bytes: self.result_bytes.min(bytes) }
    }

    /// `web_search` and `web_fetch`, or none if the web is switched off.
    pub fn tools(&self) -> Vec<Arc<dyn Tool>> {
        if self.shared.enabled { tools::both(self) } else { Vec::new() }
    }

    /// Up to `max_results` pages, best first, and never more than 20.
    pub async fn search(&self, query: &str, max_results: usize) -> Result<Vec<Hit>> {
        let Shared { clients, search, .. } = self.usable()?;
        let found = search::search(clients, search, query, max_results).await;
        found.map_err(|error| self.failure(format!("the search with {} failed: {error}", search.provider)))
    }

    /// The page at `url` as Markdown. An error page is an error.
    pub async fn fetch(&self, url: &str) -> Result<Page> {
        let Shared { clients, fetch, .. } = self.usable()?;
        let page = fetch::fetch(clients, fetch, url).await;
        page.map_err(|error| self.failure(format!("cannot fetch {}: {error}", troika_core::text::one_line(url, 300))))
    }

    fn usable(&self) -> Result<&Shared> {
        let off = || Error::failed("the web is switched off by `web.enabled`");
        self.shared.enabled.then_some(&*self.shared).ok_or_else(off)
    }

    fn failure(&self, message: String) -> Error {
        Error::failed(troika_core::text::one_line(&self.shared.redactor.redact(&message), 700))
    }
}

/// Runs parsing off the async threads.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(|_| Error::failed("its content cannot be parsed"))?
}
