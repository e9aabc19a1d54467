//! The model catalog: each model's limits, abilities and prices, so that settings need not state them.
//!
//! `models.json` is a snapshot in the form of models.dev's data; `NOTICE` credits its sources. A download in the cache
//! folder is laid over it.

mod facts;
mod family;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, LazyLock};

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use self::facts::Listing;
pub use self::facts::{Facts, Prices};
pub use self::family::nearest_model;
use crate::model::ModelConfig;
use crate::vendor::Vendor;

const DOWNLOAD: &str = "models.json";

/// The snapshot's sections, by vendor. Each run on a model that is not listed looks here, so it is split up only once.
static BUNDLED: LazyLock<BTreeMap<String, Section<&RawValue>>> =
    LazyLock::new(|| serde_json::from_str(include_str!("models.json")).unwrap_or_default());

/// The model catalog. The default one is the bundled snapshot. Cloning it is cheap.
#[derive(Clone, Debug, Default)]
pub struct Catalog {
    download: Option<Arc<str>>,
}

/// One vendor's part of the data.
#[derive(Serialize, Deserialize)]
struct Section<T> {
    models: BTreeMap<String, T>,
}

impl Catalog {
    /// The bundled snapshot, under the download in `cache_dir` if there is a readable one. It blocks on the disk.
    pub(crate) fn load(cache_dir: Option<&Path>) -> Self {
        let download = cache_dir.and_then(|folder| std::fs::read_to_string(folder.join(DOWNLOAD)).ok());
        Self { download: download.map(Arc::from) }
    }

    /// Keeps what Troika uses of `data`, which is models.dev's `api.json`, in `cache_dir`. Returns the number of models.
    /// It blocks on the disk.
    ///
    /// # Errors
    ///
    /// Fails, and keeps the earlier download, if `data` lists no model of any vendor or cannot be written.
    pub fn save_download(data: &str, cache_dir: &Path) -> io::Result<usize> {
        let mut sections = BTreeMap::new();
        for key in Vendor::all().iter().filter_map(|vendor| vendor.catalog_key) {
            let listings = entries(data, key).into_iter().filter_map(|(id, entry)| Some((id, parse(entry)?)));
            sections.insert(key, Section { models: listings.collect() });
        }
        let count = sections.values().map(|section| section.models.len()).sum();
        if count == 0 {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "it lists no models in models.dev's form"));
        }
        std::fs::create_dir_all(cache_dir)?;
        let mut file = tempfile::NamedTempFile::new_in(cache_dir)?;
        file.write_all(&serde_json::to_vec(&sections)?)?;
        file.persist(cache_dir.join(DOWNLOAD))?;
        Ok(count)
    }

    /// The models of `vendor`, ordered by id.
    pub fn models(&self, vendor: &Vendor) -> Vec<Facts> {
        self.entries(vendor).into_iter().filter_map(|(id, entry)| parse(entry)?.into_facts(&id)).collect()
    }

    /// The facts about `model`, or else about the listed model that it is most like.
    pub fn find(&self, model: &ModelConfig) -> Option<Facts> {
        // An entry may reach one vendor through the format of another.
        let owner = model.base_url.as_deref().and_then(|url| Vendor::all().iter().find(|vendor| vendor.owns(url)));
        let entries = self.entries(owner.unwrap_or(model.vendor()));
        let mut wanted = model.model.trim_start_matches("models/").to_owned();
        if model.vendor().has_deployments {
            // Azure leaves the dot out of these versions.
            wanted = wanted.replace("gpt-35", "gpt-3.5").replace("gpt-41", "gpt-4.1");
        }
        let ids = || entries.keys().map(String::as_str);
        let id = ids().find(|id| id.eq_ignore_ascii_case(&wanted)).or_else(|| nearest_model(&wanted, ids()))?;
        let mut facts = parse(entries.get(id)?)?.into_facts(id)?;
        // Prices differ a hundredfold between one maker's families.
        facts.prices.take_if(|_| !family::is_same(id, &wanted));
        Some(facts)
    }

    fn entries(&self, vendor: &Vendor) -> BTreeMap<String, &RawValue> {
        let Some(key) = vendor.catalog_key else { return BTreeMap::new() };
        let mut models = BUNDLED.get(key).map(|section| section.models.clone()).unwrap_or_default();
        models.extend(self.download.iter().flat_map(|data| entries(data, key)));
        models
    }
}

/// The models under `key` in `data`. They stay unparsed, because each start of the program needs just one or two.
fn entries<'a>(data: &'a str, key: &str) -> BTreeMap<String, &'a RawValue> {
    let sections: BTreeMap<String, &RawValue> = serde_json::from_str(data).unwrap_or_default();
    let section = sections.get(key).and_then(|section| serde_json::from_str(section.get()).ok());
    section.map(|Section { models }| models).unwrap_or_default()
}

fn parse(entry: &RawValue) -> Option<Listing> {
    serde_json::from_str(entry.get()).ok()
}
