//! What a container needs of the client's host. It is a private file, so no secret is in a command line or an environment.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::io;
use std::num::NonZeroU64;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use store::Result;

use crate::exit::invalid;

/// In the container's working directory.
const PRIVATE: &str = "private";

#[derive(Serialize, Deserialize)]
pub struct Luggage {
    pub papers: Papers,
    /// By their paths from the working directory.
    pub files: BTreeMap<PathBuf, Vec<u8>>,
    pub variables: BTreeMap<String, OsString>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Papers {
    pub application: String,
    pub key: crew::Key,
    pub words: Vec<OsString>,
    /// In milliseconds.
    pub typed_at: i64,
    pub sides: [Carried; 2],
    /// Which of them has the YARN.
    pub host_side: usize,
    pub staging_home: String,
    pub workers: usize,
    pub worker_rate: Option<NonZeroU64>,
    pub jobs_file: Option<PathBuf>,
    pub list: Option<PathBuf>,
    /// DistCp's.
    pub itinerary: Option<Vec<u8>>,
}

/// A side, with its configuration and its login in a directory.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Carried {
    pub directory: PathBuf,
    pub key_file: Option<PathBuf>,
    pub as_of: Option<String>,
    /// Its servers then say which file system it uses.
    pub is_of_hbase: bool,
    pub has_hbase_site: bool,
    /// The file systems that it has tokens for: their addresses, and a URL on each.
    pub stores: BTreeMap<String, String>,
}

impl Luggage {
    pub fn path(name: &str) -> PathBuf {
        Path::new(PRIVATE).join(name)
    }

    /// It must be called before any thread starts.
    pub fn unpack(file: &str) -> Result<Papers> {
        let elsewhere =
            |error| invalid(format!("{error}; this command is for YARN's containers, so use --on yarn")).at(file);
        let Luggage { papers, files, mut variables } = crew::decode(&fs::read(file).map_err(elsewhere)?)?;
        let written = || {
            let temporary = std::path::absolute(Luggage::path("tmp"))?;
            for directory in files.keys().filter_map(|file| file.parent()).chain([&*temporary]) {
                DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
            }
            files.iter().try_for_each(|(file, bytes)| fs::write(file, bytes))?;
            io::Result::Ok(temporary)
        };
        variables.insert("TMPDIR".into(), written().map_err(crate::exit::system)?.into());
        for (name, value) in variables {
            // SAFETY: there is one thread. What is set here does not show in /proc.
            #[expect(unsafe_code, reason = "the libraries of the cloud stores read their credentials from it")]
            unsafe {
                std::env::set_var(name, value);
            }
        }
        Ok(papers)
    }
}

impl Carried {
    pub fn token_file(&self) -> PathBuf {
        self.directory.join("tokens")
    }

    /// Whoever reads it meanwhile gets the old ones or the new.
    pub fn replace_tokens(&self, tokens: &[u8]) -> io::Result<()> {
        let draft = self.token_file().with_extension("new");
        fs::write(&draft, tokens).and_then(|()| fs::rename(draft, self.token_file()))
    }
}
