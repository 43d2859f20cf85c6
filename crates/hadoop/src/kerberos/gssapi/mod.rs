//! Safe wrappers around the few GSSAPI calls that a Kerberos client or server makes (RFC 2744).
//!
//! Each call passes handles that its wrapper owns, and pointers that outlive the call. The library allows a handle to
//! move between threads as long as one uses it at a time, which `&mut self` ensures where a call changes it.
#![allow(unsafe_code, reason = "the library is C, loaded at run time")]

mod context;
mod credential;
mod library;

pub(crate) use context::{Accepted, Context};
pub(super) use credential::{Credential, Name};
pub(super) use library::Library;
pub(crate) use library::Status;
