//! The headers of S3 itself.

use http::HeaderMap;

use super::Dialect;
use super::encryption::Encryption;
use super::settings::Settings;
use crate::objects::checksum::{self, Algorithm, Checksum};
use crate::objects::reply::{header, other_headers, required};
use crate::objects::request::Request;
use crate::objects::service::{Condition, Head, Role, Stamp, Traits};
use crate::{Error, ErrorKind, Result, WholeCrc};

const LABEL: &str = "x-amz-meta-howdah";
const CHECKSUMS: [(Algorithm, &str); 3] = [
    (Algorithm::Crc32c, "x-amz-checksum-crc32c"),
    (Algorithm::Crc32, "x-amz-checksum-crc32"),
    (Algorithm::Crc64Nvme, "x-amz-checksum-crc64nvme"),
];
const LEAST_PART: u64 = 5 << 20;
const LARGEST_COPY: u64 = 5 << 30;

pub(super) struct Amazon {
    encryption: Encryption,
    canned_acl: Option<String>,
    storage_class: Option<String>,
    largest_copy: u64,
}

impl Amazon {
    pub fn new(settings: &Settings) -> Result<Amazon> {
        Ok(Amazon {
            encryption: Encryption::new(settings)?,
            canned_acl: settings.get("acl.default")?.map(|name| with_dashes(&name)),
            storage_class: settings.get("create.storage.class")?.map(|name| name.to_uppercase()),
            largest_copy: settings.size("multipart.threshold")?.unwrap_or(u64::MAX).clamp(LEAST_PART, LARGEST_COPY),
        })
    }

    pub fn sends_a_key(&self) -> bool {
        matches!(self.encryption, Encryption::CustomerKey { .. })
    }
}

/// S3A writes `BucketOwnerFullControl` for `bucket-owner-full-control`.
fn with_dashes(name: &str) -> String {
    let words = name.chars().flat_map(|it| it.is_uppercase().then_some('-').into_iter().chain(it.to_lowercase()));
    words.collect::<String>().trim_start_matches('-').into()
}

impl Dialect for Amazon {
    const IS_AMAZONS: bool = true;
    const VERSION: (&str, &str) = ("ETag", "etag");

    fn traits(&self) -> Traits {
        Traits {
            longest_label: 2000,
            marker_suffix: "/",
            most_parts: 10_000,
            largest_copy: self.largest_copy,
            checks_md5: false,
            refuses_name: |_| None,
        }
    }

    fn describe(&self, headers: &HeaderMap) -> Result<Head> {
        if ["x-amz-meta-x-amz-key", "x-amz-meta-x-amz-key-v2", "x-amz-meta-x-amz-3"]
            .iter()
            .any(|it| headers.contains_key(*it))
        {
            let cause = "its writer encrypted it (client-side encryption), which howdah cannot undo; --exclude it";
            return Err(Error::new(ErrorKind::Unsupported, cause));
        }
        let is_of_parts = header(headers, "x-amz-checksum-type") == Some("COMPOSITE");
        let checksum =
            CHECKSUMS.iter().find_map(|(algorithm, name)| Checksum::decode(*algorithm, header(headers, name)?));
        // A copy that says nothing of encryption gets the bucket's, and not its source's.
        let kept = ["x-amz-meta-", "x-amz-storage-class", "x-amz-server-side-encryption"];
        let is_configured = !matches!(self.encryption, Encryption::AsTheBucketSays);
        Ok(Head {
            size: required(headers, "content-length")?,
            checksum: checksum.filter(|_| !is_of_parts),
            label: header(headers, LABEL).map(str::to_owned),
            other_headers: other_headers(headers, if is_configured { &kept[..2] } else { &kept }),
            ..Head::default()
        })
    }

    fn access<'a>(&self, request: Request<'a>) -> Request<'a> {
        self.encryption.access(request)
    }

    fn stamp<'a>(&self, request: Request<'a>, stamp: &Stamp) -> Request<'a> {
        let class = self.storage_class.as_ref().filter(|_| stamp.role == Role::File);
        let request = request.headers(&stamp.other_headers).header_if(LABEL, stamp.label.as_ref());
        let request =
            request.header_if("content-type", (stamp.role == Role::Marker).then_some("application/x-directory"));
        self.encryption
            .create(request.header_if("x-amz-acl", self.canned_acl.as_ref()).header_if("x-amz-storage-class", class))
    }

    fn checksum<'a>(&self, request: Request<'a>, crc: WholeCrc) -> Request<'a> {
        request.header(CHECKSUMS[0].1, checksum::encode(crc))
    }

    fn condition<'a>(&self, request: Request<'a>, condition: &Condition) -> Request<'a> {
        request.only_if(condition)
    }

    fn copy_source<'a>(&self, request: Request<'a>, source: String, version: &str) -> Request<'a> {
        self.encryption.copy(request.header("x-amz-copy-source", source).header("x-amz-copy-source-if-match", version))
    }

    fn replace_metadata<'a>(&self, request: Request<'a>) -> Request<'a> {
        request.header("x-amz-metadata-directive", "REPLACE")
    }
}
