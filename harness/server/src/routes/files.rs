//! Uploads and artifacts.

use axum::Json;
use axum::extract::multipart::{MultipartError, MultipartRejection};
use axum::extract::{DefaultBodyLimit, Multipart};
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::delete;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio_util::io::ReaderStream;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::{OwnThread, Routes, Segments};
use crate::error::{ApiError, Result, invalid, too_large};
use crate::extract::{Body, Params, in_time};
use crate::service::files::{Upload, Uploaded};
use crate::service::{App, Session};

/// For boundaries, headers and fields that are not files.
const FRAMING_BYTES: u64 = 1 << 20;
const CHUNK_BYTES: usize = 64 << 10;
/// With no origin of its own, a page that is opened all the same can reach nothing of the application's.
const INERT: &str = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; media-src 'self'";

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(upload_files))
        .routes(routes!(list_uploads))
        .routes(routes!(upload_limits))
        .routes(routes!(delete_upload))
        // Files of these names would otherwise be shadowed by the routes above.
        .route("/threads/{thread_id}/uploads/list", delete(async |thread| remove_upload(thread, "list").await))
        .route("/threads/{thread_id}/uploads/limits", delete(async |thread| remove_upload(thread, "limits").await))
        .routes(routes!(get_artifact, replace_artifact))
}

fn show(thread: &str, file: &Uploaded) -> Value {
    let path = file.path();
    let url = artifact_url(thread, &path);
    let modified = file.modified.as_second();
    json!({"filename": file.name, "size": file.size, "path": path, "virtual_path": path, "artifact_url": url, "modified": modified})
}

pub(crate) fn artifact_url(thread: &str, path: &str) -> String {
    format!("/api/threads/{thread}/artifacts{}", escaped_path(path))
}

pub(crate) fn escaped_path(path: &str) -> String {
    path.split('/').map(escaped).collect::<Vec<_>>().join("/")
}

fn escaped(text: &str) -> String {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~".contains(&byte);
    text.bytes()
        .map(|byte| if is_plain(byte) { char::from(byte).to_string() } else { format!("%{byte:02X}") })
        .collect()
}

/// A form whose length is bounded by the present settings.
pub(crate) struct Form(Multipart);

impl Form {
    /// The name and bytes of the first file.
    pub async fn one_file(mut self) -> Result<(String, Vec<u8>)> {
        while let Some(mut field) = in_time(self.0.next_field()).await?.map_err(unreadable)? {
            let (Some(name), mut bytes) = (field.file_name().map(str::to_owned), Vec::new()) else { continue };
            while let Some(chunk) = in_time(field.chunk()).await?.map_err(unreadable)? {
                bytes.extend_from_slice(&chunk);
            }
            return Ok((name, bytes));
        }
        Err(invalid("the form has no file"))
    }
}

impl axum::extract::FromRequest<App> for Form {
    type Rejection = ApiError;

    async fn from_request(mut request: axum::extract::Request, app: &App) -> Result<Self> {
        let most = app.harness.settings().config.uploads.max_total_size.saturating_add(FRAMING_BYTES);
        DefaultBodyLimit::max(most.try_into().unwrap_or(usize::MAX)).apply(&mut request);
        let refuse = |_: MultipartRejection| invalid("the body must be multipart/form-data, with the files as `files`");
        Multipart::from_request(request, app).await.map(Self).map_err(refuse)
    }
}

impl ToSchema for Form {}

impl utoipa::PartialSchema for Form {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        use utoipa::openapi::{ArrayBuilder, KnownFormat, ObjectBuilder, SchemaFormat, Type};
        let file =
            ObjectBuilder::new().schema_type(Type::String).format(Some(SchemaFormat::KnownFormat(KnownFormat::Binary)));
        ObjectBuilder::new().property("files", ArrayBuilder::new().items(file)).required("files").into()
    }
}

fn unreadable(error: MultipartError) -> ApiError {
    match error.status() {
        StatusCode::PAYLOAD_TOO_LARGE => too_large("the form is larger than `uploads.max_total_size` allows"),
        _ => ApiError::new(StatusCode::BAD_REQUEST, format!("the form is malformed: {}", error.body_text())),
    }
}

async fn receive(form: &mut Multipart, mut upload: Upload) -> Result<Vec<Uploaded>> {
    while let Some(mut field) = in_time(form.next_field()).await?.map_err(unreadable)? {
        // Browsers and most clients write a quotation mark in a name so.
        let Some(name) = field.file_name().map(|name| name.replace("%22", "\"")) else { continue };
        upload.begin(&name).await?;
        while let Some(chunk) = in_time(field.chunk()).await?.map_err(unreadable)? {
            upload.write(&chunk).await?;
        }
    }
    Some(upload.commit().await?).filter(|files| !files.is_empty()).ok_or_else(|| invalid("the form has no files"))
}

/// Stores all of the files or none. The next run is told of them.
#[utoipa::path(post, path = "/threads/{thread_id}/uploads",
    request_body(content = Form, content_type = "multipart/form-data"), responses((status = OK, body = Object)))]
async fn upload_files(OwnThread(session, thread): OwnThread, Form(mut form): Form) -> Result<Json<Value>> {
    let received = receive(&mut form, session.begin_upload(&thread).await?).await;
    // Clients that are cut off while sending show no status.
    let is_stalled = received.as_ref().is_err_and(|error| error.status == StatusCode::REQUEST_TIMEOUT);
    while !is_stalled && matches!(in_time(form.next_field()).await, Ok(Ok(Some(_)))) {}
    let files: Vec<_> = received?.iter().map(|file| show(&thread.id, file)).collect();
    let message = format!("Uploaded {} file(s)", files.len());
    Ok(Json(json!({"success": true, "message": message, "files": files, "skipped_files": []})))
}

/// The files in a thread's uploads.
#[utoipa::path(get, path = "/threads/{thread_id}/uploads/list", responses((status = OK, body = Object)))]
async fn list_uploads(OwnThread(session, thread): OwnThread) -> Result<Json<Value>> {
    let files: Vec<_> = session.uploads(&thread).await?.iter().map(|file| show(&thread.id, file)).collect();
    Ok(Json(json!({"count": files.len(), "files": files})))
}

/// The limits on one upload.
#[utoipa::path(get, path = "/threads/{thread_id}/uploads/limits", responses((status = OK, body = Object)))]
async fn upload_limits(OwnThread(Session { app, .. }, _): OwnThread) -> Json<Value> {
    let limits = &app.harness.settings().config.uploads;
    Json(
        json!({"max_files": limits.max_files, "max_file_size": limits.max_file_size, "max_total_size": limits.max_total_size}),
    )
}

/// Removes an upload.
#[utoipa::path(delete, path = "/threads/{thread_id}/uploads/{filename}", responses((status = OK, body = Object)))]
async fn delete_upload(thread: OwnThread, path: Segments) -> Result<Json<Value>> {
    remove_upload(thread, path.get("filename")?).await
}

async fn remove_upload(OwnThread(session, thread): OwnThread, name: &str) -> Result<Json<Value>> {
    session.delete_upload(&thread, name).await?;
    Ok(Json(json!({"success": true, "message": format!("Deleted {name}")})))
}

/// A file by its sandbox path, such as `mnt/user-data/outputs/report.md`. What a browser could run is a download.
#[utoipa::path(get, path = "/threads/{thread_id}/artifacts/{*path}", params(("download" = Option<bool>, Query)),
    responses((status = OK, description = "The file's bytes", content_type = "*/*")))]
async fn get_artifact(
    OwnThread(session, thread): OwnThread,
    path: Segments,
    params: Params,
) -> Result<impl IntoResponse> {
    let (path, download) = (path.get("path")?, params.flag("download")?);
    let (file, size) = session.open_artifact(&thread, path).await?;
    let kind = mime_guess::from_path(path).first_or_octet_stream();
    let is_markup = [Some(kind.subtype()), kind.suffix()]
        .iter()
        .flatten()
        .any(|name| ["html", "xml", "xsl"].contains(&name.as_str()));
    let disposition = if download || is_markup { "attachment" } else { "inline" };
    let name = escaped(path.rsplit('/').next().unwrap_or_default());
    let headers = [
        (
            header::CONTENT_TYPE,
            if kind.type_() == "text" { format!("{kind}; charset=utf-8") } else { kind.to_string() },
        ),
        (header::CONTENT_LENGTH, size.to_string()),
        (header::CONTENT_DISPOSITION, format!("{disposition}; filename*=UTF-8''{name}")),
        (header::CACHE_CONTROL, "private, no-cache".into()),
    ];
    // Browsers will not show a PDF in a sandbox, and run none of its scripts as the page's.
    let policy = (kind != mime_guess::mime::APPLICATION_PDF).then_some([(header::CONTENT_SECURITY_POLICY, INERT)]);
    let bytes = ReaderStream::with_capacity(tokio::fs::File::from_std(file).take(size), CHUNK_BYTES);
    Ok((headers, policy, axum::body::Body::from_stream(bytes)))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Replacement {
    content: String,
    expected_sha256: String,
}

/// Replaces a text file in the outputs, unless it has changed since it was read (412).
#[utoipa::path(put, path = "/threads/{thread_id}/artifacts/{*path}", request_body = Replacement,
    responses((status = OK, body = Object)))]
async fn replace_artifact(
    OwnThread(session, thread): OwnThread,
    path: Segments,
    Body(new): Body<Replacement>,
) -> Result<Json<Value>> {
    let (path, size) = (path.get("path")?, new.content.len());
    let sha256 = session.replace_output(&thread, path, new.expected_sha256, new.content).await?;
    Ok(Json(json!({"path": format!("/{}", path.trim_start_matches('/')), "sha256": sha256, "size": size})))
}
