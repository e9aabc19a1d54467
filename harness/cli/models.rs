//! `troika models`: lists models with their limits and prices, and refreshes the catalog that those come from.

use std::io::Read;
use std::time::Duration;

use troika::json;
use troika_config::{Catalog, ModelConfig, Settings, Vendor};
use troika_core::body::read_bounded;

use crate::app::App;
use crate::failure::{Failure, Result};
use crate::terminal::{self, text};

const SOURCE: &str = "https://models.dev/api.json";
const MAX_BYTES: usize = 64 << 20;
const TIMEOUT: Duration = Duration::from_secs(120);

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the models in the settings, or those that the catalog has for a vendor
    List {
        /// A vendor, such as `anthropic`
        vendor: Option<String>,
    },
    /// Download the newest limits and prices from models.dev
    Update {
        /// Another address or a file with the same data
        #[arg(long, value_name = "URL|FILE", default_value = SOURCE)]
        from: String,
    },
}

pub async fn main(app: &App, command: Command) -> Result {
    let settings = app.load()?.map_err(Failure::usage)?;
    match command {
        Command::List { vendor: None } => list(app, &settings.config.models),
        Command::List { vendor: Some(name) } => list(app, &models_of(&settings, &name)?),
        Command::Update { from } => update(app, &settings, &from).await,
    }
}

fn models_of(settings: &Settings, name: &str) -> Result<Vec<ModelConfig>> {
    let listed = || Vendor::all().iter().filter(|vendor| vendor.catalog_key.is_some());
    let Some(vendor) = listed().find(|vendor| vendor.name == name) else {
        let names: Vec<_> = listed().map(|vendor| vendor.name).collect();
        return Err(Failure::usage(format!("the catalog has no vendor `{name}`; use one of: {}", names.join(", "))));
    };
    Ok(settings.catalog_models(vendor))
}

fn list(app: &App, models: &[ModelConfig]) -> Result {
    if app.json {
        return terminal::print_json(&models.iter().map(describe).collect::<Vec<_>>());
    }
    let heading = ["NAME", "MODEL", "WINDOW", "OUTPUT", "VISION", "PER MILLION IN/OUT", "NOTE"].map(String::from);
    let rows: Vec<_> = [heading].into_iter().chain(models.iter().map(row)).collect();
    terminal::print(text::table(&rows))
}

fn describe(model: &ModelConfig) -> serde_json::Value {
    let facts = model.facts.as_ref();
    let pricing = model.pricing.as_ref().map(|pricing| {
        json!({"input": pricing.input, "output": pricing.output, "cached_input": pricing.cached_input, "currency": pricing.currency})
    });
    json!({
        "name": model.name,
        "vendor": model.vendor().name,
        "model": model.model,
        "missing_variable": model.missing_variable,
        "listed_as": facts.map(|facts| &facts.id),
        "context_window": model.window(),
        "max_output": facts.and_then(|facts| facts.max_output),
        "supports_vision": model.supports_vision,
        "efforts": facts.map(|facts| &facts.efforts),
        "pricing": pricing,
    })
}

fn row(model: &ModelConfig) -> [String; 7] {
    let facts = model.facts.as_ref();
    let note = match (&model.missing_variable, facts) {
        (Some(variable), _) => format!("needs {variable}"),
        (None, Some(facts)) if facts.id != model.model => format!("taken for {}", facts.id),
        (None, None) if model.vendor().catalog_key.is_some() => "not in the catalog".into(),
        _ => String::new(),
    };
    let price =
        model.pricing.as_ref().map(|pricing| format!("{}/{} {}", pricing.input, pricing.output, pricing.currency));
    [
        model.name.clone(),
        model.model.clone(),
        model.context_window.map_or("-".into(), |tokens| tokens.to_string()),
        facts.and_then(|facts| facts.max_output).map_or("-".into(), |tokens| tokens.to_string()),
        if model.supports_vision { "yes" } else { "-" }.into(),
        price.unwrap_or("-".into()),
        note,
    ]
}

async fn update(app: &App, settings: &Settings, from: &str) -> Result {
    let Some(folder) = &settings.project.cache_dir else {
        return Err(Failure::usage("there is no cache folder for the catalog: set HOME or XDG_CACHE_HOME"));
    };
    let failed = |cause: String| Failure::failed(format!("cannot update the catalog from {from}: {cause}"));
    let bytes = if from.contains("://") { download(from).await } else { read(from) }.map_err(failed)?;
    if bytes.len() > MAX_BYTES {
        return Err(failed(format!("it is larger than {} MiB", MAX_BYTES >> 20)));
    }
    let count =
        Catalog::save_download(&String::from_utf8_lossy(&bytes), folder).map_err(|error| failed(error.to_string()))?;
    if app.json {
        return terminal::print_json(&json!({"models": count}));
    }
    terminal::print(format!("Models updated: {count}"))
}

/// Stops soon after [`MAX_BYTES`].
async fn download(url: &str) -> std::result::Result<Vec<u8>, String> {
    let fetch = async {
        let response =
            reqwest::Client::builder().timeout(TIMEOUT).build()?.get(url).send().await?.error_for_status()?;
        read_bounded(response.bytes_stream(), MAX_BYTES).await
    };
    fetch.await.map_err(|error: reqwest::Error| troika_core::causes::root_cause(&error))
}

/// Stops just after [`MAX_BYTES`].
fn read(path: &str) -> std::result::Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    let read = std::fs::File::open(path).and_then(|file| file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes));
    read.map(|_| bytes).map_err(|error| error.to_string())
}
