//! Secrets that are typed into URLs, as Hadoop 1 had them. No store takes one there, and no message shows one.

use std::ops::Range;

use crate::{Error, ErrorKind, Result};

const HIDDEN: &str = "HIDDEN";
/// After these, `HOST:PORT/PATH` may have an `@` in its path.
const WITH_PORTS: [&str; 6] = ["hdfs", "viewfs", "httpfs", "hftp", "http", "https"];
/// After these, a query may be a signature.
const SIGNED: [&str; 7] = ["http", "https", "abfs", "abfss", "az", "wasb", "wasbs"];

/// A message without the secrets of the URLs in it.
pub fn without_secrets(message: String) -> String {
    if !message.contains("://") {
        return message;
    }
    message.split_inclusive(char::is_whitespace).map(|word| hidden(word).unwrap_or_else(|| word.into())).collect()
}

/// To be called before a URL is taken apart, since a secret's slash would make the rest of it a path.
pub fn refuse_secret(url: &str) -> Result<()> {
    let Some(shown) = hidden(url) else { return Ok(()) };
    let advice = match url.split(':').next().unwrap_or_default().to_lowercase().as_str() {
        "s3" | "s3a" | "s3n" => {
            "write s3a://BUCKET/PATH, and put the keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or in \
             fs.s3a.access.key and fs.s3a.secret.key"
        }
        _ => "leave it out, and log in through the environment or core-site.xml",
    };
    Err(Error::new(ErrorKind::Invalid, format_args!("a URL cannot hold a secret; {advice}")).at(shown))
}

/// Nothing if it has no secret.
fn hidden(text: &str) -> Option<String> {
    text.match_indices("://").find_map(|(at, mark)| {
        let (start, rest) = text.split_at(at + mark.len());
        let scheme = text[..at].to_lowercase();
        let is_one_of = |schemes: &[&str]| schemes.iter().any(|it| scheme.ends_with(it));
        let secret = login(rest, is_one_of(&WITH_PORTS)).or_else(|| signature(rest).filter(|_| is_one_of(&SIGNED)))?;
        Some([start, &rest[..secret.start], HIDDEN, &rest[secret.end..]].concat())
    })
}

/// `USER:PASSWORD`, in what follows a scheme. The password may hold slashes and `@`s.
fn login(rest: &str, may_have_port: bool) -> Option<Range<usize>> {
    let authority = rest.split('/').next().filter(|authority| !authority.starts_with('['))?;
    let (user, after) = authority.split_once(':')?;
    // Azure's CONTAINER@ACCOUNT may have a port too.
    let is_port = (may_have_port || user.contains('@')) && after.parse::<u16>().is_ok();
    rest.rfind('@').filter(|end| *end > user.len() && !is_port).map(|end| 0..end)
}

fn signature(rest: &str) -> Option<Range<usize>> {
    let (start, query) = rest.trim_end().split_once('?')?;
    let is_secret = |name: &str| ["sig", "delegation"].contains(&name) || name.ends_with("Signature");
    let mut names = query.split('&').filter_map(|parameter| Some(parameter.split_once('=')?.0));
    names.any(is_secret).then(|| start.len() + 1..start.len() + 1 + query.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_of_any_shape_is_hidden() {
        for (url, shown) in [
            ("s3n://ID:hush@bucket/x", "s3n://HIDDEN@bucket/x"),
            ("S3A://ID:12/hush+/a@bucket", "S3A://HIDDEN@bucket"),
            ("s3://ID:/hush@bucket/x", "s3://HIDDEN@bucket/x"),
            ("ftp://me@corp:hu@s/h@host:21/x", "ftp://HIDDEN@host:21/x"),
            ("webhdfs://me:hu/sh@host:9870/x", "webhdfs://HIDDEN@host:9870/x"),
            ("hdfs://a:1/x,s3n://ID:hush@b", "hdfs://a:1/x,s3n://HIDDEN@b"),
            ("abfss://c@a.net/x?sv=1&sig=hush", "abfss://c@a.net/x?HIDDEN"),
            ("https://b.example/x?X-Amz-Signature=hush", "https://b.example/x?HIDDEN"),
        ] {
            assert_eq!(refuse_secret(url).unwrap_err().place.as_deref(), Some(shown));
            assert_eq!(without_secrets(format!("at {url} it failed")), format!("at {shown} it failed"));
        }
        assert!(!refuse_secret("ftp://me:hush now@host").unwrap_err().to_string().contains("hush"));
    }

    #[test]
    fn an_at_sign_or_a_question_mark_in_a_path_is_no_secret() {
        for url in [
            "swebhdfs://nn:9871/user/me@corp",
            "hdfs://[::1]:8020/a@b",
            "hdfs://prod/a@b?sig=1",
            "s3a://bucket/10:30/a@b",
            "abfs://c@a.net/b:c@d?e",
            "file:///a:b@c",
        ] {
            assert!(refuse_secret(url).is_ok() && without_secrets(url.into()) == url, "{url}");
        }
    }
}
