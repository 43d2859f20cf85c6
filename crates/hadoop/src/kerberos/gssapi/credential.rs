//! Names, and the credential that a keytab or a ticket cache yields.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::{null, null_mut};

use super::library::{
    Buffer, CredentialStore, Handle, KERBEROS, KeyValue, Library, Oid, Output, PRINCIPAL_NAME, SERVICE_NAME, Set,
    Status,
};

const INITIATE_ONLY: i32 = 1;
const ACCEPT_ONLY: i32 = 2;
const AS_LONG_AS_POSSIBLE: u32 = u32::MAX;

pub(crate) struct Name {
    library: &'static Library,
    pub(super) handle: Handle,
}

impl Name {
    /// From `name@REALM` or `service/host@REALM`.
    pub(crate) fn principal(library: &'static Library, text: &str) -> Result<Name, Status> {
        Name::import(library, text, PRINCIPAL_NAME)
    }

    /// From `service@host`.
    pub(crate) fn service(library: &'static Library, text: &str) -> Result<Name, Status> {
        Name::import(library, text, SERVICE_NAME)
    }

    /// For the library to fill.
    pub(super) fn empty(library: &'static Library) -> Name {
        Name { library, handle: null_mut() }
    }

    fn import(library: &'static Library, text: &str, kind: &Oid) -> Result<Name, Status> {
        let mut name = Name::empty(library);
        let text = Buffer::of(text.as_bytes());
        // SAFETY: see the module.
        library
            .check(|minor| unsafe { (library.functions().gss_import_name)(minor, &text, kind, &mut name.handle) })?;
        Ok(name)
    }

    pub(super) fn display(&self) -> Result<String, Status> {
        let (library, mut text) = (self.library, Output::new(self.library));
        // SAFETY: see the module.
        library.check(|minor| unsafe {
            (library.functions().gss_display_name)(minor, self.handle, &mut text.buffer, null_mut())
        })?;
        Ok(String::from_utf8_lossy(text.bytes()).into_owned())
    }
}

impl Drop for Name {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, or null, which the library ignores.
        unsafe { (self.library.functions().gss_release_name)(&mut 0, &mut self.handle) };
    }
}

pub(crate) struct Credential {
    pub(super) library: &'static Library,
    pub(super) handle: Handle,
    /// When it was acquired.
    pub(crate) seconds_left: u32,
}

impl Credential {
    /// Whatever is not given is the library's default. This may ask the KDC.
    pub(crate) fn acquire(
        library: &'static Library,
        name: Option<&Name>,
        keytab: Option<&Path>,
        cache: Option<&str>,
    ) -> Result<Credential, Status> {
        let keytab = keytab.map(keytab_name).transpose()?;
        let cache = cache.map(|name| c_string(name.as_bytes())).transpose()?;
        let elements: Vec<_> = [(c"client_keytab", &keytab), (c"ccache", &cache)]
            .iter()
            .filter_map(|(key, value)| Some(KeyValue { key: key.as_ptr(), value: value.as_ref()?.as_ptr() }))
            .collect();
        let store = CredentialStore { count: elements.len() as u32, elements: elements.as_ptr() };

        let mut credential = Credential { library, handle: null_mut(), seconds_left: 0 };
        // SAFETY: see the module.
        library.check(|minor| unsafe {
            (library.functions().gss_acquire_cred_from)(
                minor,
                name.map_or(null_mut(), |name| name.handle),
                AS_LONG_AS_POSSIBLE,
                &Set { count: 1, elements: KERBEROS },
                INITIATE_ONLY,
                if elements.is_empty() { null() } else { &store },
                &mut credential.handle,
                null_mut(),
                &mut credential.seconds_left,
            )
        })?;
        if credential.seconds_left == 0 { Err(Status::expired()) } else { Ok(credential) }
    }

    /// Takes tickets for any key of the keytab, bare or inside SPNEGO.
    pub(crate) fn for_accepting(library: &'static Library, keytab: &Path) -> Result<Credential, Status> {
        let keytab = keytab_name(keytab)?;
        let element = KeyValue { key: c"keytab".as_ptr(), value: keytab.as_ptr() };
        let mut credential = Credential { library, handle: null_mut(), seconds_left: 0 };
        // SAFETY: see the module.
        library.check(|minor| unsafe {
            (library.functions().gss_acquire_cred_from)(
                minor,
                null_mut(),
                AS_LONG_AS_POSSIBLE,
                null(),
                ACCEPT_ONLY,
                &CredentialStore { count: 1, elements: &element },
                &mut credential.handle,
                null_mut(),
                null_mut(),
            )
        })?;
        Ok(credential)
    }

    pub(crate) fn principal(&self) -> Result<String, Status> {
        let library = self.library;
        let mut name = Name::empty(library);
        // SAFETY: see the module.
        library.check(|minor| unsafe {
            (library.functions().gss_inquire_cred)(
                minor,
                self.handle,
                &mut name.handle,
                null_mut(),
                null_mut(),
                null_mut(),
            )
        })?;
        name.display()
    }
}

fn c_string(bytes: &[u8]) -> Result<CString, Status> {
    CString::new(bytes).map_err(|_| Status::saying("a path contains a zero byte"))
}

fn keytab_name(path: &Path) -> Result<CString, Status> {
    c_string(&[b"FILE:", path.as_os_str().as_bytes()].concat())
}

impl Drop for Credential {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, or null, which the library ignores.
        unsafe { (self.library.functions().gss_release_cred)(&mut 0, &mut self.handle) };
    }
}
