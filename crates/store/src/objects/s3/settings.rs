//! The `fs.s3a.*` settings that apply to one bucket.

use hadoop::Config;

use crate::objects::unsupported;
use crate::{Error, ErrorKind, Result};

/// Going on without these would write, or be let in, in a way that whoever set them has ruled out.
const REFUSED: [(&str, &str); 5] = [
    ("encryption.context", "a KMS encryption context"),
    ("accesspoint.arn", "an access point"),
    ("delegation.token.binding", "S3A's delegation tokens"),
    ("custom.signers", "a signer written in Java"),
    ("assumed.role.policy", "a policy on an assumed role"),
];

pub(super) struct Settings<'a> {
    pub config: &'a Config,
    pub bucket: &'a str,
}

impl<'a> Settings<'a> {
    pub fn new(config: &'a Config, bucket: &'a str) -> Result<Settings<'a>> {
        let settings = Settings { config, bucket };
        for (name, what) in REFUSED {
            if settings.get(name)?.is_some() {
                return Err(unsupported(&settings.key(&[name])?, what));
            }
        }
        if settings.flag("accesspoint.required")? == Some(true) {
            return Err(unsupported(&settings.key(&["accesspoint.required"])?, "an access point"));
        }
        // EMR's own client has these, for `s3://`.
        let is_replaced = settings.get("encryption.algorithm")?.is_some();
        for (key, matters) in [("fs.s3.cse.enabled", true), ("fs.s3.enableServerSideEncryption", !is_replaced)] {
            if matters && config.flag(key)? == Some(true) {
                return Err(unsupported(key, "encryption by EMR's client"));
            }
        }
        Ok(settings)
    }

    /// The whole key that decides a setting with these names. As in S3A, the bucket's own come first, under any name.
    pub fn key(&self, names: &[&str]) -> Result<String> {
        let bucket = self.bucket;
        let own =
            names.iter().flat_map(|name| ["fs.s3a.", ""].map(|long| format!("fs.s3a.bucket.{bucket}.{long}{name}")));
        for key in own.chain(names.iter().map(|name| format!("fs.s3a.{name}"))) {
            if self.config.get(&key)?.is_some() {
                return Ok(key);
            }
        }
        Ok(format!("fs.s3a.{}", names[0]))
    }

    pub fn get(&self, name: &str) -> Result<Option<String>> {
        Ok(self.config.get(&self.key(&[name])?)?)
    }

    pub fn flag(&self, name: &str) -> Result<Option<bool>> {
        Ok(self.config.flag(&self.key(&[name])?)?)
    }

    pub fn size(&self, name: &str) -> Result<Option<u64>> {
        Ok(self.config.size(&self.key(&[name])?)?)
    }

    /// The setting that names a Hadoop keystore, in which S3A would look for secrets.
    pub fn keystore(&self) -> Result<Option<String>> {
        for key in
            [self.key(&["security.credential.provider.path"])?, "hadoop.security.credential.provider.path".into()]
        {
            if self.config.get(&key)?.is_some() {
                return Ok(Some(key));
            }
        }
        Ok(None)
    }

    pub fn proxy(&self) -> Result<Option<reqwest::Proxy>> {
        let Some(host) = self.get("proxy.host")? else { return Ok(None) };
        let scheme = if self.flag("proxy.ssl.enabled")? == Some(true) { "https" } else { "http" };
        let port = self.get("proxy.port")?.map(|port| format!(":{port}")).unwrap_or_default();
        let invalid = |_| Error::new(ErrorKind::Invalid, "fs.s3a.proxy.host and .port name no proxy; correct them");
        let proxy = reqwest::Proxy::all(format!("{scheme}://{host}{port}")).map_err(invalid)?;
        Ok(Some(match self.get("proxy.username")? {
            Some(user) => proxy.basic_auth(&user, &self.get("proxy.password")?.unwrap_or_default()),
            None => proxy,
        }))
    }
}
