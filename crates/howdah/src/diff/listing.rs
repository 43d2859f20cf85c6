//! A side of a diff that is a saved listing: `listing:FILE` or `listing:FILE#DIRECTORY`.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use jiff::tz::TimeZone;
use store::{Clock, Result, SavedListing};

use crate::exit::invalid;
use crate::log;

const SCHEME: &str = "listing:";

pub struct Named<'a> {
    pub file: &'a Path,
    top: Option<&'a [u8]>,
}

impl<'a> Named<'a> {
    pub fn parse(typed: &'a OsStr) -> Option<Named<'a>> {
        let (scheme, rest) = typed.as_bytes().split_at_checked(SCHEME.len())?;
        let path = |bytes| Path::new(OsStr::from_bytes(bytes));
        let (file, top) = match rest.iter().position(|byte| *byte == b'#').filter(|_| !path(rest).exists()) {
            Some(mark) => (&rest[..mark], Some(&rest[mark + 1..])),
            None => (rest, None),
        };
        scheme.eq_ignore_ascii_case(SCHEME.as_bytes()).then(|| Named { file: path(file), top })
    }

    pub fn read(&self, clock: &Clock) -> Result<SavedListing> {
        let name = format!("{SCHEME}{}", self.file.display());
        let file = File::open(self.file).map_err(|error| invalid(error).at(&name))?;
        SavedListing::read(file, &name, self.top, clock)
    }
}

pub fn parse_zone(name: &str) -> Result<TimeZone, &'static str> {
    TimeZone::get(name.trim()).map_err(|_| "write a name such as UTC or Europe/Paris")
}

pub fn hint_if_it_resembles_one(typed: &OsStr) {
    let path = Path::new(typed);
    if path.is_file() && File::open(path).is_ok_and(SavedListing::resembles) {
        let path = path.display();
        log::note(format_args!("{path} is taken as a plain file; for the tree that it lists, write {SCHEME}{path}"));
    }
}
