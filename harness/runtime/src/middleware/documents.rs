//! Turns attached documents into Markdown, and tells the model where that is or why there is none.

use std::sync::Arc;

use troika_core::{Context, Event, Hook, Result, RunRequest, ToolOutput, ToolRequest, async_trait, paths};

use crate::files::host_folder;
use crate::plan::Plan;

pub(super) struct Documents(pub Arc<Plan>);

impl Documents {
    /// Where the Markdown of the upload at `path` is. `None` if that is no document.
    async fn convert(&self, cx: &Context, path: &str) -> Option<Result<String>> {
        let name = path.strip_prefix(paths::UPLOADS)?.strip_prefix('/')?;
        if !self.0.settings.config.uploads.auto_convert_documents {
            return None;
        }
        let uploads = host_folder(&self.0.thread_dir, paths::UPLOADS);
        // The loop notices a cancellation itself, once the user's message is safe in the log.
        let converted = cx.cancellable(troika_documents::convert_beside(&uploads, name)).await.ok()?;
        Some(converted.transpose()?.map(|markdown| format!("{}/{markdown}", paths::UPLOADS)))
    }
}

#[async_trait]
impl Hook<RunRequest> for Documents {
    async fn before(&self, RunRequest { cx, input, .. }: &mut RunRequest) -> Result<Option<String>> {
        let Some(message) = input else { return Ok(None) };
        let mut lines = Vec::new();
        for path in &message.files {
            match self.convert(cx, path).await {
                Some(Ok(markdown)) => lines.push(format!("The text of {path} is in {markdown}")),
                Some(Err(cause)) => {
                    let text = format!("{path} was not converted to text: {cause}");
                    lines.push(text.clone());
                    cx.record(Event::Notice { text }).await?;
                }
                None => {}
            }
        }
        if !lines.is_empty() {
            message.note("documents", lines.join("\n"));
        }
        Ok(None)
    }
}

/// Points a model that tries to read the original to the Markdown.
#[async_trait]
impl Hook<ToolRequest> for Documents {
    async fn after(&self, request: &ToolRequest, outcome: Result<ToolOutput>) -> Result<ToolOutput> {
        let (output, ToolRequest { cx, call, .. }) = (outcome?, request);
        let is_refused = call.name == "read_file" && output.is_error && output.text.contains("it is a binary file");
        let Some(path) = call.arguments.get("path").and_then(|path| path.as_str()).filter(|_| is_refused) else {
            return Ok(output);
        };
        let path = path.strip_prefix("../").map_or(path.to_owned(), |rest| format!("{}/{rest}", paths::USER_DATA));
        Ok(match self.convert(cx, &path).await {
            Some(Ok(markdown)) => ToolOutput::error(format!("{path} is a binary file. Read its text in {markdown}")),
            Some(Err(cause)) => ToolOutput::error(format!("{path} is a binary file that was not converted: {cause}")),
            None => output,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use serde_json::json;
    use troika_config::{Bundle, Project};
    use troika_core::{Message, Model, ModelError, Prompt, Reply, Sink, ToolCall};

    use super::*;
    use crate::{Audience, Harness, Outcome, Run};

    /// Tries to read the original, and then answers with all that it was told.
    struct Reader;

    #[async_trait]
    impl Model for Reader {
        async fn complete(&self, prompt: &Prompt, _: &Sink) -> Result<Reply, ModelError> {
            let mut reply = Reply::default();
            match (&*prompt.messages[0], prompt.messages.get(2)) {
                (Message::User(request), Some(result)) => {
                    reply.text = format!("{}{}", request.for_model(), result.text())
                }
                _ => {
                    let arguments = [("path".to_owned(), json!("../uploads/report.docx"))];
                    reply.calls.push(ToolCall::new("read_file", arguments.into_iter().collect()));
                }
            }
            Ok(reply)
        }
    }

    #[tokio::test]
    async fn the_model_learns_where_each_documents_text_is_or_why_there_is_none() {
        let folder = tempfile::tempdir().unwrap();
        let config = "models: [{name: m, provider: local}]\nsandbox: {provider: local}\nmemory: {enabled: false}";
        std::fs::write(folder.path().join("config.yaml"), config).unwrap();
        let project = Project::new(folder.path().into(), [("TROIKA_TRUST", "1")].into_iter().collect());
        let builder = Harness::builder(project.load(&Bundle::default()).unwrap());
        let harness = builder.connector(|_| Some(Ok(Arc::new(Reader)))).open().await.unwrap();
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../documents/tests/fixtures");
        let mut run = Run::new("Read these.");
        run.attach = ["report.docx", "locked.xlsx"].map(|name| fixtures.join(name)).into();

        let outcome = harness.start(run, Audience::default()).await.unwrap().outcome().await;
        let told = format!("{outcome:?}").replace(paths::UPLOADS, "");
        assert!(matches!(outcome, Outcome::Done { .. }), "{told}");
        assert!(told.contains("The text of /report.docx is in /report.docx.md"), "{told}");
        assert!(told.contains("/locked.xlsx was not converted to text: it is encrypted"), "{told}");
        assert!(told.contains("Read its text in /report.docx.md"), "{told}");
    }
}
