//! Loads the library on first use, so that the program builds and starts without it.

use std::error::Error as _;
use std::ffi::{OsString, c_char, c_int, c_void};
use std::marker::PhantomData;
use std::ptr::{null, null_mut};
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, mem, slice, thread};

use parking_lot::{RwLock, RwLockReadGuard};

use crate::KerberosError;

/// MIT's on Linux, Heimdal's, and MIT's from Homebrew.
const USUAL_NAMES: [&str; 3] =
    ["libgssapi_krb5.so.2", "libgssapi.so.3", "/opt/homebrew/opt/krb5/lib/libgssapi_krb5.dylib"];

pub(super) const COMPLETE: u32 = 0;
pub(super) const CONTINUE_NEEDED: u32 = 1;
const ROUTINE_ERROR: u32 = 0xff << 16;
const NO_CREDENTIAL: u32 = 7 << 16;
const CREDENTIAL_EXPIRED: u32 = 11 << 16;
const MAJOR_STATUS: c_int = 1;
const MINOR_STATUS: c_int = 2;

pub(super) type Handle = *mut c_void;

#[repr(C)]
pub(super) struct Buffer<'a> {
    length: usize,
    bytes: *const u8,
    borrowed: PhantomData<&'a [u8]>,
}

#[repr(C)]
pub(super) struct Oid {
    length: u32,
    bytes: *const u8,
}

#[repr(C)]
pub(super) struct Set<T> {
    pub count: usize,
    pub elements: *const T,
}

#[repr(C)]
pub(super) struct KeyValue {
    pub key: *const c_char,
    pub value: *const c_char,
}

#[repr(C)]
pub(super) struct CredentialStore {
    pub count: u32,
    pub elements: *const KeyValue,
}

/// 1.2.840.113554.1.2.2
pub(super) const KERBEROS: &Oid = &Oid::new(b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02");
/// 1.2.840.113554.1.2.2.1
pub(super) const PRINCIPAL_NAME: &Oid = &Oid::new(b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x02\x01");
/// 1.2.840.113554.1.2.1.4
pub(super) const SERVICE_NAME: &Oid = &Oid::new(b"\x2a\x86\x48\x86\xf7\x12\x01\x02\x01\x04");

impl Oid {
    const fn new(bytes: &'static [u8]) -> Oid {
        Oid { length: bytes.len() as u32, bytes: bytes.as_ptr() }
    }
}

impl<'a> Buffer<'a> {
    pub(super) fn of(bytes: &'a [u8]) -> Buffer<'a> {
        Buffer { length: bytes.len(), bytes: bytes.as_ptr(), borrowed: PhantomData }
    }
}

/// A buffer for the library to fill.
pub(super) struct Output {
    library: &'static Library,
    pub buffer: Buffer<'static>,
}

impl Output {
    pub(super) fn new(library: &'static Library) -> Output {
        Output { library, buffer: Buffer { length: 0, bytes: null(), borrowed: PhantomData } }
    }

    pub(super) fn bytes(&self) -> &[u8] {
        // SAFETY: the library has set both fields, and the bytes are ours until they are released.
        if self.buffer.bytes.is_null() {
            &[]
        } else {
            unsafe { slice::from_raw_parts(self.buffer.bytes, self.buffer.length) }
        }
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        // SAFETY: the buffer is empty, or the library allocated it.
        unsafe { (self.library.functions().gss_release_buffer)(&mut 0, &mut self.buffer) };
    }
}

/// Every function also takes a place for the minor status first, and returns the major status.
macro_rules! functions {
    ($($name:ident($($parameter:ty),*);)*) => {
        pub(super) struct Functions {
            $(pub(super) $name: unsafe extern "C" fn(*mut u32, $($parameter),*) -> u32,)*
            _loaded: libloading::Library,
        }

        impl Functions {
            fn open(name: &OsString) -> Result<Functions, libloading::Error> {
                // SAFETY: the types are those of the C declarations, and the code stays loaded as long as they live.
                unsafe {
                    let loaded = libloading::Library::new(name)?;
                    Ok(Functions { $($name: *loaded.get(stringify!($name))?,)* _loaded: loaded })
                }
            }
        }
    };
}

functions! {
    gss_import_name(*const Buffer, *const Oid, *mut Handle);
    gss_display_name(Handle, *mut Buffer, *mut Handle);
    gss_release_name(*mut Handle);
    gss_acquire_cred_from(Handle, u32, *const Set<Oid>, c_int, *const CredentialStore, *mut Handle, *mut Handle, *mut u32);
    gss_inquire_cred(Handle, *mut Handle, *mut u32, *mut c_int, *mut Handle);
    gss_release_cred(*mut Handle);
    gss_init_sec_context(
        Handle, *mut Handle, Handle, *const Oid, u32, u32, Handle, *const Buffer, *mut Handle, *mut Buffer, *mut u32, *mut u32
    );
    gss_accept_sec_context(
        *mut Handle, Handle, *const Buffer, Handle, *mut Handle, *mut Handle, *mut Buffer, *mut u32, *mut u32, *mut Handle
    );
    gss_delete_sec_context(*mut Handle, *mut Buffer);
    gss_wrap(Handle, c_int, u32, *const Buffer, *mut c_int, *mut Buffer);
    gss_unwrap(Handle, *const Buffer, *mut Buffer, *mut c_int, *mut u32);
    gss_display_status(u32, c_int, *const Oid, *mut u32, *mut Buffer);
    gss_release_buffer(*mut Buffer);
}

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[error("{text}")]
pub(crate) struct Status {
    major: u32,
    pub minor: u32,
    pub text: String,
}

impl Status {
    pub(super) fn expired() -> Status {
        Status { major: CREDENTIAL_EXPIRED, ..Status::saying("the ticket has expired") }
    }

    pub(super) fn saying(text: &str) -> Status {
        Status { major: 0, minor: 0, text: text.to_owned() }
    }

    pub(crate) fn is_expired(&self) -> bool {
        self.major & ROUTINE_ERROR == CREDENTIAL_EXPIRED
    }

    pub(crate) fn is_no_credential(&self) -> bool {
        self.major & ROUTINE_ERROR == NO_CREDENTIAL
    }
}

/// Each call holds the lock for reading.
pub(crate) struct Library(RwLock<Functions>);

static LIBRARY: LazyLock<Result<Library, String>> = LazyLock::new(Library::find);

/// As the process exits, the library destroys its mutexes, and aborts if another thread then calls it. This runs
/// first and holds such threads back. It does not wait long for one that is stuck on a KDC.
extern "C" fn close_for_good() {
    let Ok(Library(functions)) = &*LIBRARY else { return };
    for _ in 0..1000 {
        if let Some(closed) = functions.try_write() {
            return mem::forget(closed);
        }
        thread::sleep(Duration::from_millis(1));
    }
}

impl Library {
    pub(super) fn functions(&self) -> RwLockReadGuard<'_, Functions> {
        self.0.read()
    }

    pub(crate) fn get() -> Result<&'static Library, KerberosError> {
        LIBRARY.as_ref().map_err(|cause| KerberosError::NoLibrary { cause: cause.clone() })
    }

    fn find() -> Result<Library, String> {
        let chosen = env::var_os("HOWDAH_GSSAPI_LIBRARY").filter(|name| !name.is_empty());
        let mut first_failure = None;
        for name in chosen.map_or_else(|| USUAL_NAMES.map(OsString::from).to_vec(), |name| vec![name]) {
            match Functions::open(&name) {
                Ok(functions) => {
                    // SAFETY: the handler takes no arguments, and does not unwind.
                    unsafe { nix::libc::atexit(close_for_good) };
                    return Ok(Library(RwLock::new(functions)));
                }
                Err(error) => first_failure.get_or_insert(error.source().unwrap_or(&error).to_string()),
            };
        }
        Err(first_failure.unwrap_or_default())
    }

    /// Makes a call, giving it the place for its minor status. A replayed or reordered message counts as a failure.
    pub(super) fn check(&'static self, call: impl FnOnce(&mut u32) -> u32) -> Result<u32, Status> {
        let mut minor = 0;
        let major = call(&mut minor);
        if matches!(major, COMPLETE | CONTINUE_NEEDED) {
            return Ok(major);
        }
        let (code, kind) = if minor == 0 { (major, MAJOR_STATUS) } else { (minor, MINOR_STATUS) };
        let mut text = Output::new(self);
        // SAFETY: see the module. The details of a minor status are kept for the thread that met it, which is this one.
        unsafe { (self.functions().gss_display_status)(&mut 0, code, kind, null_mut(), &mut 0, &mut text.buffer) };
        Err(Status { major, minor, text: String::from_utf8_lossy(text.bytes()).trim_end_matches('\0').to_owned() })
    }
}
