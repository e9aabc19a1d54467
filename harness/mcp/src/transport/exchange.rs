//! One HTTP request to a server, and its answer. rmcp's own would refuse a whole reply for one bad character.

use std::io::{self, Cursor};

use futures::{StreamExt, TryStreamExt};
use reqwest::header::{ACCEPT, CONTENT_TYPE, WWW_AUTHENTICATE};
use reqwest::{RequestBuilder, Response, StatusCode};
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage};
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use rmcp::transport::streamable_http_client::{
    AuthRequiredError, HttpStatusError, InsufficientScopeError, StreamableHttpPostResponse,
};
use sse_stream::SseStream;
use troika_core::body::read_bounded;

use super::decode;
use super::http::{Headers, HttpError};
use crate::limits::{MAX_MESSAGE_BYTES, too_large};

const SESSION_ID: &str = "mcp-session-id";
const EVENT_STREAM: &str = "text/event-stream";

/// Sends a message with `request`, a POST.
pub(super) async fn post(
    request: RequestBuilder,
    message: &ClientJsonRpcMessage,
    session: Option<&str>,
    headers: Headers,
) -> Result<StreamableHttpPostResponse, HttpError> {
    let response = send(request.json(message), session, headers).await?;
    let status = response.status();
    let expects_reply = matches!(message, JsonRpcMessage::Request(_));
    if matches!(status, StatusCode::ACCEPTED | StatusCode::NO_CONTENT) || (status.is_success() && !expects_reply) {
        return Ok(StreamableHttpPostResponse::Accepted);
    }
    let new_session = header(&response, SESSION_ID);
    if status.is_success() && is_event_stream(&response) {
        return Ok(StreamableHttpPostResponse::Sse(events(response), new_session));
    }
    let content_type = header(&response, CONTENT_TYPE.as_str());
    let body = read_body(response).await?;
    let is_denied = matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
    match decode::message(&body) {
        Some(reply) if status.is_success() || (!is_denied && matches!(reply, JsonRpcMessage::Error(_))) => {
            Ok(StreamableHttpPostResponse::Json(reply, new_session))
        }
        _ if status.is_success() => Err(HttpError::UnexpectedContentType(content_type)),
        _ => {
            let start = String::from_utf8_lossy(&body[..body.len().min(4096)]);
            Err(HttpError::UnexpectedServerResponse(format!("HTTP {status}: {start}").into()))
        }
    }
}

/// Opens a stream of events with `request`, a GET.
pub(super) async fn listen(
    request: RequestBuilder,
    session: Option<&str>,
    headers: Headers,
) -> Result<BoxedSseResponse, HttpError> {
    let response = send(request, session, headers).await?;
    match response.status() {
        StatusCode::METHOD_NOT_ALLOWED => Err(HttpError::ServerDoesNotSupportSse),
        status if !status.is_success() => Err(HttpError::UnexpectedServerResponse(format!("HTTP {status}").into())),
        _ if is_event_stream(&response) => Ok(events(response)),
        _ => Err(HttpError::UnexpectedContentType(header(&response, CONTENT_TYPE.as_str()))),
    }
}

/// Sends the request, and turns the statuses that mean the same for every method into errors.
pub(super) async fn send(
    mut request: RequestBuilder,
    session: Option<&str>,
    headers: Headers,
) -> Result<Response, HttpError> {
    if let Some(session) = session {
        request = request.header(SESSION_ID, session);
    }
    let request = request.header(ACCEPT, "text/event-stream, application/json").headers(headers.into_iter().collect());
    let response = request.send().await?;
    match (response.status(), header(&response, WWW_AUTHENTICATE.as_str())) {
        (StatusCode::UNAUTHORIZED, Some(challenge)) => Err(HttpError::AuthRequired(AuthRequiredError::new(challenge))),
        (StatusCode::FORBIDDEN, Some(challenge)) => {
            Err(HttpError::InsufficientScope(InsufficientScopeError::new(challenge, None)))
        }
        (StatusCode::NOT_FOUND, _) if session.is_some() => Err(HttpError::SessionExpired),
        (status @ StatusCode::TOO_MANY_REQUESTS, _) => Err(HttpStatusError::new(status.as_u16(), None).into()),
        _ => Ok(response),
    }
}

fn header(response: &Response, name: &str) -> Option<String> {
    Some(response.headers().get(name)?.to_str().ok()?.to_owned())
}

fn is_event_stream(response: &Response) -> bool {
    header(response, CONTENT_TYPE.as_str()).is_some_and(|kind| kind.to_ascii_lowercase().starts_with(EVENT_STREAM))
}

pub(crate) async fn read_body(response: Response) -> Result<Vec<u8>, HttpError> {
    let body = read_bounded(response.bytes_stream(), MAX_MESSAGE_BYTES).await?;
    if body.len() > MAX_MESSAGE_BYTES {
        return Err(io::Error::other(too_large()).into());
    }
    Ok(body)
}

/// The events of a response, each with a message that rmcp can read, or else with no data.
fn events(response: Response) -> BoxedSseResponse {
    let mut cleaner = Cleaner::default();
    let chunks = response.bytes_stream().map_err(|error| io::Error::other(error.without_url()));
    let chunks = chunks.map(move |chunk| cleaner.clean(&chunk?).map(Cursor::new));
    let events = SseStream::from_bytes_stream(chunks).map_ok(|mut event| {
        if matches!(event.event.as_deref(), None | Some("" | "message")) {
            let message = event.data.take().and_then(|data| decode::message(data.as_bytes()));
            event.data = message.and_then(|message| serde_json::to_string(&message).ok());
        }
        event
    });
    events.boxed()
}

/// Makes a stream of events valid UTF-8, and limits the size of each event.
#[derive(Default)]
struct Cleaner {
    /// The start of a character whose end is in the next chunk.
    unfinished: Vec<u8>,
    event_bytes: usize,
    is_at_line_start: bool,
}

impl Cleaner {
    fn clean(&mut self, chunk: &[u8]) -> io::Result<Vec<u8>> {
        for byte in chunk {
            self.event_bytes = if *byte == b'\n' && self.is_at_line_start { 0 } else { self.event_bytes + 1 };
            self.is_at_line_start = *byte == b'\n' || (*byte == b'\r' && self.is_at_line_start);
            if self.event_bytes > MAX_MESSAGE_BYTES {
                return Err(io::Error::other(too_large()));
            }
        }
        let mut bytes = std::mem::take(&mut self.unfinished);
        bytes.extend_from_slice(chunk);
        let held_back = bytes.utf8_chunks().last().map_or(0, |last| last.invalid().len());
        self.unfinished = bytes.split_off(bytes.len() - held_back);
        Ok(String::from_utf8_lossy(&bytes).into_owned().into_bytes())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_character_may_span_chunks_and_a_bad_byte_is_replaced() {
        let mut cleaner = Cleaner::default();
        let bytes = ["data: 港".as_bytes(), b"\xff\n\n"].concat();
        let cleaned: Vec<u8> = bytes.chunks(1).flat_map(|chunk| cleaner.clean(chunk).unwrap()).collect();
        assert_eq!(String::from_utf8(cleaned).unwrap(), "data: 港\u{fffd}\n\n");
        assert_eq!(cleaner.event_bytes, 0);
    }
}
