//! Token files, and tokens as URLs carry them.

use hadoop::Token;
use hadoop::fuzz::Target;

pub const TOKENS: Target = Target { name: "tokens", seeds, read };

fn seeds() -> Vec<Vec<u8>> {
    let token = Token { identifier: "\0\x03ann".into(), password: "p".into(), kind: "K".into(), service: "s".into() };
    vec![Token::write_all(&[token]), b"HDTS\x01\x0b\x0a\x09\x0a\x01a\x12\x04\x1a\x02KK".into(), b"AWEBYgFjAWQ".into()]
}

fn read(input: &[u8]) -> Option<()> {
    Token::read_all(input).map(drop).ok().or_else(|| Token::from_url_string(str::from_utf8(input).ok()?).map(drop))
}
