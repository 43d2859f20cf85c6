//! The usual Kerberos mistakes, told apart by the library's status codes.

use std::path::PathBuf;

use super::{KerberosOptions, Status, Target};

#[derive(Clone, Debug, thiserror::Error)]
pub enum KerberosError {
    #[error(
        "Kerberos needs a GSSAPI library, and none could be loaded ({cause}); install libgssapi-krb5-2 (Debian) or \
         krb5-libs (Red Hat), or name the library in HOWDAH_GSSAPI_LIBRARY"
    )]
    NoLibrary { cause: String },

    #[error("there is no Kerberos ticket ({cause}); run kinit, or give a keytab")]
    NoTicket { cause: String },

    #[error("the Kerberos ticket has expired; run kinit, or give a keytab, from which new tickets are got as needed")]
    Expired,

    #[error("cannot read the keytab {}: {cause}; check its path and permissions", keytab.display())]
    UnreadableKeytab { keytab: PathBuf, cause: String },

    #[error("the principal is wrong ({cause}); `klist` shows the principal of a cache, `klist -k` those of a keytab")]
    WrongPrincipal { cause: String },

    #[error("the KDC does not accept the keytab's key ({cause}); the key has probably changed, so get a new keytab")]
    StaleKeytab { cause: String },

    #[error(
        "the KDC has no ticket for the server's principal {server} ({cause}); check the principal and the host name \
         in the configuration, and that this login's realm is the server's or is trusted by it"
    )]
    UnknownServer { server: String, cause: String },

    #[error("the clock skew between this host and the KDC is too great ({cause}); set both clocks by NTP")]
    ClockSkew { cause: String },

    #[error("cannot reach the KDC ({cause}); check that it is running, and its address in krb5.conf (KRB5_CONFIG)")]
    KdcUnreachable { cause: String },

    #[error("the realm is not known here ({cause}); add it to krb5.conf, or list more such files in KRB5_CONFIG")]
    UnknownRealm { cause: String },

    #[error("Kerberos failed ({cause}); set KRB5_TRACE=/dev/stderr to see at which step")]
    Other { cause: String },
}

/// Minor codes count from here, in MIT's library and Heimdal's alike. The first 128 are RFC 4120's error codes.
const KRB5_ERROR_BASE: u32 = -1_765_328_384_i32 as u32;
const CLIENT_UNKNOWN: u32 = 6;
const SERVER_UNKNOWN: u32 = 7;
const PREAUTHENTICATION_FAILED: u32 = 24;
const BAD_INTEGRITY: u32 = 31;
const TICKET_EXPIRED: u32 = 32;
const TICKET_NOT_YET_VALID: u32 = 33;
const SKEW: u32 = 37;
const NOT_IN_CACHE: u32 = 141;
const PRINCIPAL_MISMATCH: u32 = 146;
const REPLY_SKEW: u32 = 148;
const REALM_UNKNOWN: u32 = 154;
const KDC_UNREACHABLE: u32 = 156;
const NOT_IN_KEYTAB: u32 = 181;
const NO_CACHE_FILE: u32 = 195;
const KDC_NAME_UNRESOLVED: u32 = 220;
const NO_DEFAULT_REALM: u32 = 224;
/// From MIT's table for GSSAPI, which has a base of its own.
const ANOTHERS_CACHE: u32 = 39_756_032_u32.wrapping_sub(KRB5_ERROR_BASE);

impl KerberosError {
    pub(super) fn of_status(status: Status, options: &KerberosOptions, target: Option<&Target>) -> KerberosError {
        let (is_expired, is_missing) = (status.is_expired(), status.is_no_credential());
        let cause = status.text;
        match (status.minor.wrapping_sub(KRB5_ERROR_BASE), target, &options.keytab) {
            (SKEW | REPLY_SKEW | TICKET_NOT_YET_VALID, ..) => KerberosError::ClockSkew { cause },
            (KDC_UNREACHABLE | KDC_NAME_UNRESOLVED, ..) => KerberosError::KdcUnreachable { cause },
            (REALM_UNKNOWN | NO_DEFAULT_REALM, ..) => KerberosError::UnknownRealm { cause },
            (CLIENT_UNKNOWN | PRINCIPAL_MISMATCH | ANOTHERS_CACHE | NOT_IN_KEYTAB, ..) => {
                KerberosError::WrongPrincipal { cause }
            }
            (SERVER_UNKNOWN, Some(target), _) => KerberosError::UnknownServer { server: target.to_string(), cause },
            (PREAUTHENTICATION_FAILED | BAD_INTEGRITY, _, Some(_)) => KerberosError::StaleKeytab { cause },
            (code, ..) if code == TICKET_EXPIRED || is_expired => KerberosError::Expired,
            (code, _, keytab) if code == NOT_IN_CACHE || code == NO_CACHE_FILE || is_missing => match keytab {
                // The library turns to the empty cache when the keytab has nothing for it, and blames that.
                Some(keytab) => {
                    let principal = options.principal.as_deref().unwrap_or("any principal");
                    KerberosError::WrongPrincipal { cause: format!("{} has no key for {principal}", keytab.display()) }
                }
                None => KerberosError::NoTicket { cause },
            },
            _ => KerberosError::Other { cause },
        }
    }

    /// Whether waiting may help.
    pub fn is_passing(&self) -> bool {
        matches!(self, KerberosError::KdcUnreachable { .. })
    }
}
