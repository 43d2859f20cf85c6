//! Server-side encryption, as S3A's settings ask for it.

use base64::prelude::{BASE64_STANDARD, Engine};
use md5::{Digest, Md5};

use super::settings::Settings;
use crate::objects::request::Request;
use crate::objects::unsupported;
use crate::{Error, ErrorKind, Result};

pub(super) enum Encryption {
    AsTheBucketSays,
    ServiceKey { method: &'static str, kms_key: Option<String> },
    CustomerKey { key: String, md5: String },
}

impl Encryption {
    pub fn new(settings: &Settings) -> Result<Encryption> {
        let setting = settings.key(&["encryption.algorithm", "server-side-encryption-algorithm"])?;
        let key_setting =
            settings.key(&["encryption.key", "server-side-encryption.key", "server-side-encryption-key"])?;
        let key = settings.config.get(&key_setting)?;
        let invalid = |cause: String| Err(Error::new(ErrorKind::Invalid, cause));
        let method = match settings.config.get(&setting)?.unwrap_or_default().to_uppercase().as_str() {
            "" => return Ok(Encryption::AsTheBucketSays),
            "AES256" if key.is_some() => return invalid(format!("AES256 takes no key; remove {key_setting}")),
            "AES256" => return Ok(Encryption::ServiceKey { method: "AES256", kms_key: None }),
            "SSE-KMS" => "aws:kms",
            "DSSE-KMS" => "aws:kms:dsse",
            "SSE-C" => {
                let bytes = key.as_ref().and_then(|key| BASE64_STANDARD.decode(key).ok()).filter(|it| it.len() == 32);
                let Some((key, bytes)) = key.zip(bytes) else {
                    return invalid(format!("SSE-C needs a key; set {key_setting} to 32 bytes in base64"));
                };
                return Ok(Encryption::CustomerKey { key, md5: BASE64_STANDARD.encode(Md5::digest(bytes)) });
            }
            "CSE-KMS" | "CSE-CUSTOM" => return Err(unsupported(&setting, "client-side encryption")),
            _ => return invalid(format!("{setting} is not understood; set it to AES256, SSE-KMS, DSSE-KMS or SSE-C")),
        };
        if key.is_none()
            && let Some(keystore) = settings.keystore()?
        {
            return invalid(format!("the KMS key may be in {keystore}, which howdah cannot read; set {key_setting}"));
        }
        Ok(Encryption::ServiceKey { method, kms_key: key })
    }

    pub fn create<'a>(&self, request: Request<'a>) -> Request<'a> {
        let Encryption::ServiceKey { method, kms_key } = self else { return request };
        request
            .header("x-amz-server-side-encryption", *method)
            .header_if("x-amz-server-side-encryption-aws-kms-key-id", kms_key.as_ref())
    }

    pub fn access<'a>(&self, request: Request<'a>) -> Request<'a> {
        let Encryption::CustomerKey { key, md5 } = self else { return request };
        request
            .header("x-amz-server-side-encryption-customer-algorithm", "AES256")
            .header("x-amz-server-side-encryption-customer-key", key)
            .header("x-amz-server-side-encryption-customer-key-md5", md5)
    }

    pub fn copy<'a>(&self, request: Request<'a>) -> Request<'a> {
        let Encryption::CustomerKey { key, md5 } = self else { return request };
        request
            .header("x-amz-copy-source-server-side-encryption-customer-algorithm", "AES256")
            .header("x-amz-copy-source-server-side-encryption-customer-key", key)
            .header("x-amz-copy-source-server-side-encryption-customer-key-md5", md5)
    }
}
