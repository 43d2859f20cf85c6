//! Sorts HDFS's errors by what a caller can do about them.

use hadoop::{kms, rpc};

use crate::{Error, ErrorKind};

pub(crate) fn translate(error: hdfs::Error, url: String) -> Error {
    let kind = match &error {
        hdfs::Error::Config(_) => ErrorKind::Invalid,
        hdfs::Error::Rpc(rpc::Error::Remote { .. }) => remote_kind(&error),
        hdfs::Error::Rpc(_) => ErrorKind::Unreachable,
        hdfs::Error::DataNodes(_) => ErrorKind::Unavailable,
        hdfs::Error::DisksFull { .. } => ErrorKind::Full,
        hdfs::Error::Lost { .. } => ErrorKind::Corrupt,
        hdfs::Error::Changed | hdfs::Error::Garbled => ErrorKind::Changed,
        hdfs::Error::Kms(kms::Error::Unreachable { .. } | kms::Error::Login { .. }) => ErrorKind::Unreachable,
        hdfs::Error::Kms(kms::Error::Unsupported { .. }) => ErrorKind::Unsupported,
        hdfs::Error::Kms(kms::Error::Denied { .. } | kms::Error::Failed { .. }) => ErrorKind::NoKey,
        hdfs::Error::Protection { .. } => ErrorKind::Unreachable,
        hdfs::Error::Unsupported(_) | hdfs::Error::UnknownPolicy(_) => ErrorKind::Unsupported,
        hdfs::Error::Damaged(_) | hdfs::Error::Unexpected(_) => ErrorKind::Other,
    };
    let about_the_cluster = matches!(kind, ErrorKind::Invalid | ErrorKind::Unreachable);
    Error { place: (!about_the_cluster).then_some(url), ..Error::advised(kind, error) }
}

pub(crate) fn translate_write(error: hdfs::WriteError<Error>, url: &str) -> Error {
    match error {
        hdfs::WriteError::Input(error) => error,
        hdfs::WriteError::Cluster(error) => translate(error, url.into()),
    }
}

fn remote_kind(error: &hdfs::Error) -> ErrorKind {
    let any = |classes: &[&str]| classes.iter().any(|class| error.is(class));
    if error.is("FileNotFoundException") || is_under_a_file(error) {
        ErrorKind::NotFound
    } else if any(&["FileAlreadyExistsException", "PathIsNotEmptyDirectoryException"]) {
        ErrorKind::Exists
    } else if error.is("AccessControlException") {
        ErrorKind::Denied
    } else if any(&["DSQuotaExceededException", "NSQuotaExceededException", "QuotaByStorageTypeExceededException"]) {
        ErrorKind::Full
    } else if error.is("SafeModeException") || error.says("in safe mode") {
        ErrorKind::ReadOnly
    } else if any(&["AlreadyBeingCreatedException", "LeaseExpiredException", "RecoveryInProgressException"]) {
        ErrorKind::Changed
    } else if is_turned_off(error)
        || error.says("Cannot add additional XAttr")
        || any(&["AclException", "HadoopIllegalArgumentException", "InvalidPathException"])
    {
        ErrorKind::Unsupported
    } else {
        ErrorKind::Other
    }
}

/// ACLs and xattrs each have a switch.
pub(super) fn is_turned_off(error: &hdfs::Error) -> bool {
    error.says("operation has been rejected")
}

/// Since Hadoop 2.8, most calls report a file in the middle of a path as a lack of permission.
pub(super) fn is_under_a_file(error: &hdfs::Error) -> bool {
    error.is("ParentNotDirectoryException") || error.is("AccessControlException") && error.says("is not a directory")
}
