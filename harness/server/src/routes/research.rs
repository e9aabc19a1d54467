//! The tree method in one call, in the shapes of dzhng/deep-research.

use axum::Json;
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Value, json};
use troika_research::Inquiry;
use utoipa::ToSchema;
use utoipa_axum::routes;

use super::Routes;
use crate::error::{Result, invalid};
use crate::extract::Body;
use crate::service::Session;

const USUAL_SIZE: u64 = 3;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(research)).routes(routes!(generate_report))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ResearchBody {
    query: String,
    #[schema(minimum = 1, maximum = 10, default = 3)]
    breadth: Option<u64>,
    #[schema(minimum = 1, maximum = 5, default = 3)]
    depth: Option<u64>,
}

type Reply = (StatusCode, Json<Value>);

/// Researches `query`, and gives a brief `answer`. Research that finds nothing is a 424.
#[utoipa::path(post, path = "/research", request_body = ResearchBody, responses((status = OK, body = Object)))]
async fn research(session: Session, body: Result<Body<ResearchBody>>) -> Reply {
    reply(carry_out(session, body, "answer").await)
}

/// The same, with a whole `report` in Markdown.
#[utoipa::path(post, path = "/generate-report", request_body = ResearchBody, responses((status = OK, body = Object)))]
async fn generate_report(session: Session, body: Result<Body<ResearchBody>>) -> Reply {
    reply(carry_out(session, body, "report").await)
}

async fn carry_out(session: Session, body: Result<Body<ResearchBody>>, key: &str) -> Result<Reply> {
    let (Body(ResearchBody { query, breadth, depth }), mut inquiry) = (body?, Inquiry::default());
    if query.trim().is_empty() {
        return Err(invalid("`query` is empty"));
    }
    (inquiry.breadth, inquiry.depth) = (breadth.or(Some(USUAL_SIZE)), depth.or(Some(USUAL_SIZE)));
    inquiry.short = key == "answer";
    let run = session.start_research(query, &inquiry).await?;
    let (status, mut body) = match session.researched(&run).await? {
        Ok(found) => {
            let learnings: Vec<_> =
                found.sources.iter().flat_map(|source| &source.learnings).map(|one| &one.claim).collect();
            let body = json!({"success": true, key: found.report, "learnings": learnings, "visitedUrls": found.visited, "sources": found.sources});
            (StatusCode::OK, body)
        }
        Err(cause) => (StatusCode::FAILED_DEPENDENCY, failure(&cause)),
    };
    body["thread_id"] = run.thread.into();
    Ok((status, Json(body)))
}

fn reply(outcome: Result<Reply>) -> Reply {
    outcome.unwrap_or_else(|error| {
        let is_invalid = error.status == StatusCode::UNPROCESSABLE_ENTITY;
        (if is_invalid { StatusCode::BAD_REQUEST } else { error.status }, Json(failure(&error.to_string())))
    })
}

fn failure(cause: &str) -> Value {
    json!({"success": false, "error": cause, "message": cause, "detail": cause})
}
