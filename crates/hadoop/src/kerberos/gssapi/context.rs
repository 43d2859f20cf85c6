//! A security context with one peer: both ends prove who they are, then sign or encrypt messages.

use std::ptr::null_mut;

use super::credential::{Credential, Name};
use super::library::{Buffer, COMPLETE, Handle, KERBEROS, Output, Status};

/// Mutual authentication, detection of replayed and reordered messages, confidentiality and integrity.
/// Not delegation: a server is never given the means to act as this user.
const FLAGS: u32 = 2 | 4 | 8 | 16 | 32;
const DEFAULT: u32 = 0;

pub(crate) struct Context {
    handle: Handle,
    credential: Credential,
    peer: Name,
}

pub(crate) struct Accepted {
    pub context: Context,
    pub principal: String,
    pub proof: Vec<u8>,
}

// SAFETY: see the module.
unsafe impl Send for Context {}

impl Context {
    /// Also returns the first message for the server. This may ask the KDC.
    pub(in crate::kerberos) fn initiate(credential: Credential, server: Name) -> Result<(Context, Vec<u8>), Status> {
        let mut context = Context { handle: null_mut(), credential, peer: server };
        let (_, message) = context.step(&[])?;
        Ok((context, message))
    }

    /// Checks a client's first message. Also returns the client's principal, and the proof to send back.
    pub(in crate::kerberos) fn accept(credential: Credential, ticket: &[u8]) -> Result<Accepted, Status> {
        let library = credential.library;
        let mut context = Context { handle: null_mut(), credential, peer: Name::empty(library) };
        let mut output = Output::new(library);
        // SAFETY: see the module.
        let major = library.check(|minor| unsafe {
            (library.functions().gss_accept_sec_context)(
                minor,
                &mut context.handle,
                context.credential.handle,
                &Buffer::of(ticket),
                null_mut(),
                &mut context.peer.handle,
                null_mut(),
                &mut output.buffer,
                null_mut(),
                null_mut(),
                null_mut(),
            )
        })?;
        if major != COMPLETE {
            return Err(Status::saying("the client's first message holds no Kerberos ticket"));
        }
        Ok(Accepted { principal: context.peer.display()?, proof: output.bytes().to_vec(), context })
    }

    /// Checks the server's answer, which only the holder of its key can have made.
    pub(crate) fn establish(&mut self, answer: &[u8]) -> Result<(), Status> {
        match self.step(answer)? {
            (COMPLETE, _) => Ok(()),
            _ => Err(Status::saying("the server did not prove who it is")),
        }
    }

    fn step(&mut self, input: &[u8]) -> Result<(u32, Vec<u8>), Status> {
        let library = self.credential.library;
        let mut output = Output::new(library);
        // SAFETY: see the module.
        let major = library.check(|minor| unsafe {
            (library.functions().gss_init_sec_context)(
                minor,
                self.credential.handle,
                &mut self.handle,
                self.peer.handle,
                KERBEROS,
                FLAGS,
                DEFAULT,
                null_mut(),
                &Buffer::of(input),
                null_mut(),
                &mut output.buffer,
                null_mut(),
                null_mut(),
            )
        })?;
        Ok((major, output.bytes().to_vec()))
    }

    pub(crate) fn wrap(&mut self, message: &[u8], encrypt: bool) -> Result<Vec<u8>, Status> {
        let library = self.credential.library;
        let (input, mut output, mut encrypted) = (Buffer::of(message), Output::new(library), 0);
        // SAFETY: see the module.
        library.check(|minor| unsafe {
            (library.functions().gss_wrap)(
                minor,
                self.handle,
                encrypt.into(),
                DEFAULT,
                &input,
                &mut encrypted,
                &mut output.buffer,
            )
        })?;
        contents(&output, encrypt, encrypted)
    }

    pub(crate) fn unwrap(&mut self, wrapped: &[u8], must_be_encrypted: bool) -> Result<Vec<u8>, Status> {
        let library = self.credential.library;
        let (input, mut output, mut encrypted) = (Buffer::of(wrapped), Output::new(library), 0);
        // SAFETY: see the module.
        library.check(|minor| unsafe {
            (library.functions().gss_unwrap)(minor, self.handle, &input, &mut output.buffer, &mut encrypted, null_mut())
        })?;
        contents(&output, must_be_encrypted, encrypted)
    }
}

fn contents(output: &Output, must_be_encrypted: bool, encrypted: i32) -> Result<Vec<u8>, Status> {
    if must_be_encrypted && encrypted == 0 {
        return Err(Status::saying("a message was not encrypted"));
    }
    Ok(output.bytes().to_vec())
}

impl Drop for Context {
    fn drop(&mut self) {
        if !self.handle.is_null() {
            // SAFETY: the handle is ours.
            unsafe {
                (self.credential.library.functions().gss_delete_sec_context)(&mut 0, &mut self.handle, null_mut())
            };
        }
    }
}
