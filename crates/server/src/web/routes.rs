//! What each path answers.

use std::sync::Arc;

use axum::Router;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, Request, State};
use axum::http::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::middleware::{Next, from_fn_with_state, map_response};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use serde::{Deserialize, Serialize};
use serde_json::json;
use store::{Error, ErrorKind};
use tokio::sync::{Semaphore, watch};

use super::access::{Access, Refusal};
use super::metrics;
use crate::service::Service;

const JSON: &str = "application/json";
const SCRIPT: &str = "text/javascript; charset=utf-8";

const PAGE: [(&str, &str, &str); 13] = [
    ("/", "text/html; charset=utf-8", include_str!("page/index.html")),
    ("/style.css", "text/css; charset=utf-8", include_str!("page/style.css")),
    ("/icon.svg", "image/svg+xml", include_str!("page/icon.svg")),
    ("/api.js", SCRIPT, include_str!("page/api.js")),
    ("/dom.js", SCRIPT, include_str!("page/dom.js")),
    ("/health.js", SCRIPT, include_str!("page/health.js")),
    ("/ingests.js", SCRIPT, include_str!("page/ingests.js")),
    ("/job.js", SCRIPT, include_str!("page/job.js")),
    ("/jobs.js", SCRIPT, include_str!("page/jobs.js")),
    ("/main.js", SCRIPT, include_str!("page/main.js")),
    ("/points.js", SCRIPT, include_str!("page/points.js")),
    ("/runs.js", SCRIPT, include_str!("page/runs.js")),
    ("/words.js", SCRIPT, include_str!("page/words.js")),
];

const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
];

/// Each listing of points opens connections of its own to a target.
static LISTINGS: Semaphore = Semaphore::const_new(8);

/// In the query, since a name such as `..` would not survive in a path.
#[derive(Deserialize)]
struct OfJob {
    job: String,
}

#[derive(Deserialize)]
struct OfRun {
    run: i64,
}

type Asked<T> = Result<Query<T>, QueryRejection>;
type Answer = Result<Response, Failure>;

struct Failure(StatusCode, String);

pub(super) fn router(service: Service, access: watch::Receiver<Arc<Access>>) -> Router {
    PAGE.into_iter()
        .fold(Router::new(), |router, (path, kind, text)| {
            router.route(path, get(async move || ([(CONTENT_TYPE, kind)], text)))
        })
        .route("/api/status", get(status))
        .route("/api/runs", get(runs))
        .route("/api/failed-paths", get(failed_paths))
        .route("/api/points", get(points))
        .route("/metrics", get(scrape))
        .fallback(async || Failure(StatusCode::NOT_FOUND, "there is no such path; try / or /api/status".into()))
        .layer(from_fn_with_state(access, guard))
        // A layer covers only the routes above it.
        .route("/healthz", get(async || "ok\n"))
        .layer(map_response(add_headers))
        .with_state(service)
}

async fn guard(State(access): State<watch::Receiver<Arc<Access>>>, request: Request, next: Next) -> Response {
    let refusal = access.borrow().refusal(request.headers());
    match refusal {
        None => next.run(request).await,
        Some(Refusal::WrongToken) => {
            let advice = "this needs the service's token; send it as a bearer token, or as the password of any user";
            let challenge = [(WWW_AUTHENTICATE, r#"Basic realm="howdah: the password is the token""#)];
            (challenge, Failure(StatusCode::UNAUTHORIZED, advice.into())).into_response()
        }
        Some(Refusal::ForeignHost) => {
            let advice = "without a token the host must be localhost or a loopback address; set token_file in [serve]";
            Failure(StatusCode::FORBIDDEN, advice.into()).into_response()
        }
    }
}

async fn add_headers(mut response: Response) -> Response {
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

async fn status(State(service): State<Service>) -> Answer {
    as_json(&service.overview())
}

async fn runs(State(service): State<Service>, asked: Asked<OfJob>) -> Answer {
    as_json(&service.runs(&asked?.job).await?)
}

async fn failed_paths(State(service): State<Service>, asked: Asked<OfRun>) -> Answer {
    as_json(&service.failed_paths(asked?.run).await?)
}

async fn points(State(service): State<Service>, asked: Asked<OfJob>) -> Answer {
    let Query(OfJob { job }) = asked?;
    let _turn = LISTINGS.acquire().await;
    as_json(&service.points(&job).await?)
}

async fn scrape(State(service): State<Service>) -> Answer {
    let text = metrics::encode(&service.overview()).map_err(Failure::internal)?;
    Ok(([(CONTENT_TYPE, metrics::CONTENT_TYPE)], text).into_response())
}

fn as_json(value: &impl Serialize) -> Answer {
    Ok(([(CONTENT_TYPE, JSON)], serde_json::to_vec(value).map_err(Failure::internal)?).into_response())
}

impl Failure {
    fn internal(error: impl ToString) -> Failure {
        Failure(StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        let is_absent = error.kind == ErrorKind::NotFound;
        Failure(if is_absent { StatusCode::NOT_FOUND } else { StatusCode::SERVICE_UNAVAILABLE }, error.to_string())
    }
}

impl From<QueryRejection> for Failure {
    fn from(rejection: QueryRejection) -> Failure {
        Failure(StatusCode::BAD_REQUEST, rejection.body_text())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, [(CONTENT_TYPE, JSON)], json!({ "error": self.1 }).to_string()).into_response()
    }
}
