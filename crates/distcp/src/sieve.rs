//! Which paths of a run the filters leave alone.

use std::collections::BTreeMap;
use std::sync::Arc;

use copy::{PathTest, Whose};
use serde::{Deserialize, Serialize};
use store::{Error, Name, Path};

use crate::file_systems::Uri;
use crate::filters::Filters;
use crate::layout::source_uri;

#[derive(Serialize, Deserialize)]
pub(crate) struct Sieve {
    pub filters: Arc<Filters>,
    /// These two are the layout's.
    pub top: Uri,
    pub gathered: Option<Arc<BTreeMap<Name, Uri>>>,
    pub target: Uri,
    /// For a diff: the directory whose snapshot is the source.
    pub live: Option<Uri>,
}

pub fn unpack_test(packed: &[u8]) -> store::Result<Arc<dyn PathTest>> {
    Ok(Arc::new(crew::decode::<Sieve>(packed)?))
}

impl PathTest for Sieve {
    /// What only the target has stays if a filter matches its own URI, or the one that its source would have.
    fn leaves_out(&self, path: &Path, whose: Whose) -> bool {
        let Sieve { filters, top, gathered, target, live } = self;
        if filters.is_empty() && !path.as_bytes().ends_with(b".crc") {
            return false;
        }
        let relative = || format!("/{}", String::from_utf8_lossy(path.as_bytes()));
        let is_unseen = |uri: &Uri| whose == Whose::Source && !path.is_top() && uri.is_hidden();
        source_uri(top, gathered.as_deref(), path).is_some_and(|uri| filters.leave_out(&uri) || is_unseen(&uri))
            || whose == Whose::Target && filters.leave_out(&target.join(path))
            || live.as_ref().is_some_and(|live| filters.leave_out(&live.join(path)) || filters.match_text(&relative()))
    }

    fn failure(&self) -> Option<Error> {
        self.filters.failure.get().cloned()
    }

    fn pack(&self) -> Vec<u8> {
        crew::encode(self)
    }
}
