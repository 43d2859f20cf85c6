//! Flume's HTTP source: a request is one batch, as a JSON array of events.

use std::net::SocketAddr;
use std::pin::pin;
use std::time::Duration;
use std::{fmt, io};

use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper::header::{ALLOW, CONTENT_TYPE, HeaderValue, RETRY_AFTER};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::{TokioIo, TokioTimer};
use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use tokio::time::timeout;

use super::intake::Room;
use super::{Intake, Stream};
use crate::avro;
use crate::event::{Batch, Event};

const LARGEST_HEAD: usize = 32 << 10;
/// After this a connection takes no more requests, which also ends one whose sender reads no answers.
const LIFE: Duration = Duration::from_secs(3600);

type Refusal = (StatusCode, String);

pub async fn converse(stream: Stream, sender: SocketAddr, intake: &Intake) -> io::Result<()> {
    let service = service_fn(|request| answer(request, sender, intake));
    let mut builder = http1::Builder::new();
    builder
        .timer(TokioTimer::new())
        .header_read_timeout(intake.limits.idle)
        .max_buf_size(LARGEST_HEAD)
        .half_close(true);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(intake.secure(stream).await?), service));
    if let Some(Ok(ended)) = intake.stop.run_until_cancelled(timeout(LIFE, connection.as_mut())).await {
        return ended.map_err(io::Error::other);
    }
    connection.as_mut().graceful_shutdown();
    timeout(2 * intake.patience(), connection).await?.map_err(io::Error::other)
}

async fn answer(request: Request<Incoming>, sender: SocketAddr, intake: &Intake) -> io::Result<Response<String>> {
    let (mut room, late) = (intake.room(), |_| (StatusCode::REQUEST_TIMEOUT, "the request took too long".to_owned()));
    let batch = timeout(intake.patience(), read(request, intake, &mut room)).await.map_err(late).flatten();
    let (status, why) = match batch {
        Ok(batch) => match intake.offer(batch).await? {
            true => return Ok(Response::new(String::new())),
            false => (
                StatusCode::SERVICE_UNAVAILABLE,
                "the log has no room, and took none of the batch; send it again".into(),
            ),
        },
        Err((status, why)) => {
            intake.refuse("http", sender, &why);
            (status, why)
        }
    };
    let mut response = Response::new(why + "\n");
    *response.status_mut() = status;
    let headers = response.headers_mut();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    match status {
        StatusCode::SERVICE_UNAVAILABLE => headers.insert(RETRY_AFTER, HeaderValue::from_static("1")),
        StatusCode::METHOD_NOT_ALLOWED => headers.insert(ALLOW, HeaderValue::from_static("POST, GET")),
        _ => None,
    };
    Ok(response)
}

async fn read(request: Request<Incoming>, intake: &Intake, room: &mut Room<'_>) -> Result<Batch, Refusal> {
    let (too_large, bad) = (|why| (StatusCode::PAYLOAD_TOO_LARGE, why), |why| (StatusCode::BAD_REQUEST, why));
    if !matches!(*request.method(), Method::POST | Method::GET) {
        return Err((StatusCode::METHOD_NOT_ALLOWED, "send events with POST".into()));
    }
    let kind = request.headers().get(CONTENT_TYPE).and_then(|it| it.to_str().ok()).unwrap_or_default().to_lowercase();
    let (mut body, mut bytes) = (request.into_body(), Vec::new());
    intake.limits.check_batch(body.size_hint().lower() as usize).map_err(too_large)?;
    while let Some(frame) = body.frame().await {
        let data = frame.map_err(|error| bad(error.to_string()))?.into_data().unwrap_or_default();
        intake.limits.check_batch(bytes.len() + data.len()).map_err(too_large)?;
        room.grow_to(bytes.len() + data.len()).await;
        bytes.extend_from_slice(&data);
    }
    let charset = kind.split(';').find_map(|part| part.trim().strip_prefix("charset=")).unwrap_or("utf-8");
    let batch = parse(&decode(bytes, charset.trim_matches('"'))?).map_err(|error| {
        // The parser's own words may quote an event.
        let (line, column) = (error.line(), error.column());
        bad(format!(
            r#"at line {line}, column {column} it is not JSON such as [{{"headers": {{"host": "a"}}, "body": "text"}}]"#
        ))
    })?;
    intake.limits.check_event(batch.events().map(|event| event.encoded.len()).max().unwrap_or(0)).map_err(too_large)?;
    Ok(batch)
}

pub fn decode(bytes: Vec<u8>, charset: &str) -> Result<String, Refusal> {
    // JSON begins with an ASCII character or a byte order mark, and either shows the order.
    let is_little = !matches!(bytes.first(), Some(0 | 0xfe));
    let unit = |bytes: &[u8]| {
        let shifted = |unit: u32, byte: &u8| unit << 8 | u32::from(*byte);
        if is_little { bytes.iter().rev().fold(0, shifted) } else { bytes.iter().fold(0, shifted) }
    };
    let text = match charset.replace('-', "").trim_end_matches("le").trim_end_matches("be") {
        "utf8" | "usascii" => String::from_utf8(bytes).ok(),
        "utf16" => char::decode_utf16(bytes.chunks(2).map(|it| unit(it) as u16)).map(Result::ok).collect(),
        "utf32" => bytes.chunks(4).map(|it| char::from_u32(unit(it))).collect(),
        _ => return Err((StatusCode::UNSUPPORTED_MEDIA_TYPE, "its charset is not UTF-8, UTF-16 or UTF-32".into())),
    };
    text.ok_or((
        StatusCode::BAD_REQUEST,
        "it is not valid in its charset, which is UTF-8 unless Content-Type says".into(),
    ))
}

/// The parser would round a number that is not a plain integer, so then all numbers are read as text.
pub fn parse(text: &str) -> serde_json::Result<Batch> {
    parse_plain(text).or_else(|error| parse_plain(&with_numbers_quoted(text)).map_err(|_| error))
}

fn with_numbers_quoted(text: &str) -> String {
    let (mut quoted, mut is_in_text, mut is_escaped, mut is_in_number) = (String::new(), false, false, false);
    for letter in text.chars() {
        let is_of_a_number =
            !is_in_text && (matches!(letter, '0'..='9' | '-') || is_in_number && ".eE+".contains(letter));
        if std::mem::replace(&mut is_in_number, is_of_a_number) != is_of_a_number {
            quoted.push('"');
        }
        is_in_text ^= letter == '"' && !is_escaped;
        is_escaped = letter == '\\' && !is_escaped;
        quoted.push(letter);
    }
    quoted
}

fn parse_plain(text: &str) -> serde_json::Result<Batch> {
    let mut json = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}'));
    let batch = json.deserialize_seq(Events)?;
    json.end().map(|()| batch)
}

/// Each event is encoded as it is read, so a request takes little more memory than its length.
struct Events;

#[derive(Deserialize)]
struct JsonEvent {
    headers: Option<Headers>,
    body: Option<Scalar>,
}

/// As the items of an Avro map.
#[derive(Default)]
struct Headers(Vec<u8>);

/// Flume takes a number or a truth value for its text.
struct Scalar(String);

impl<'de> Visitor<'de> for Events {
    type Value = Batch;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an array of events")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut events: A) -> Result<Batch, A::Error> {
        let mut batch = Batch::default();
        while let Some(JsonEvent { headers, body }) = events.next_element()? {
            let mut encoded = headers.unwrap_or_default().0;
            encoded.push(0);
            avro::put_bytes(&mut encoded, body.as_ref().map_or("", |body| &body.0).as_bytes());
            Event::all(&encoded).for_each(|event| batch.push(event));
        }
        Ok(batch)
    }
}

impl<'de> Deserialize<'de> for Headers {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Headers, D::Error> {
        json.deserialize_map(Headers::default())
    }
}

impl<'de> Visitor<'de> for Headers {
    type Value = Headers;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object of headers")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut headers: A) -> Result<Headers, A::Error> {
        while let Some((name, value)) = headers.next_entry::<String, Option<Scalar>>()? {
            if let Some(Scalar(value)) = value {
                // A block of one item.
                avro::put_long(&mut self.0, 1);
                avro::put_bytes(&mut self.0, name.as_bytes());
                avro::put_bytes(&mut self.0, value.as_bytes());
            }
        }
        Ok(self)
    }
}

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(json: D) -> Result<Scalar, D::Error> {
        json.deserialize_any(Scalar(String::new()))
    }
}

impl Visitor<'_> for Scalar {
    type Value = Scalar;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Scalar, E> {
        Ok(Scalar(text.into()))
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<Scalar, E> {
        Ok(Scalar(value.to_string()))
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Scalar, E> {
        Ok(Scalar(number.to_string()))
    }

    fn visit_u64<E: Error>(self, number: u64) -> Result<Scalar, E> {
        Ok(Scalar(number.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_is_the_same_however_it_was_saved() {
        let text = "\u{feff}[{\"headers\": {\"n\": -1.50e+3, \"none\": null}, \"body\": \"é\\n\", \"more\": [[\"\\\"1\", true]]},\r\n{}]\r\n";
        let saved = [
            ("utf-8", text.as_bytes().to_vec()),
            ("utf-16", text.encode_utf16().flat_map(u16::to_le_bytes).collect()),
            ("utf-16be", text.encode_utf16().skip(1).flat_map(u16::to_be_bytes).collect()),
            ("utf-32", text.chars().flat_map(|it| u32::from(it).to_be_bytes()).collect()),
        ];
        for (charset, bytes) in saved {
            let batch = parse(&decode(bytes, charset).unwrap()).unwrap();
            let events = Vec::from_iter(batch.events().map(|event| (event.header("n"), event.body)));
            assert_eq!(events, [(&b"-1.50e+3"[..], "é\n".as_bytes()), (b"", b"")], "{charset}");
        }
    }

    #[test]
    fn what_flume_refuses_is_refused() {
        for text in
            ["", "{}", "[", "[1]", r#"[{"body": {}}]"#, r#"[{"headers": {"a": []}}]"#, "[] []", &"[".repeat(100_000)]
        {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
