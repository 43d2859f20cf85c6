//! A place and all the directories above it.

use std::time::{Duration, Instant};

use futures_util::future::try_join_all;
use store::{Described, Detail, Entry, ErrorKind, Place, Result};
use tokio::try_join;

pub(super) struct Chain {
    pub own: Option<Described>,
    /// From the parent up.
    above: Vec<(Place, Option<Described>)>,
    pub round_trip: Duration,
}

impl Chain {
    /// `is_copied` asks for all attributes of the place itself, which takes the right to read it.
    pub async fn fetch(place: &Place, is_copied: bool) -> Result<Chain> {
        // The first call also connects and logs in, so it is not timed.
        let entry = place.stat(Detail::ForReading).await?;
        let own = async {
            Ok::<_, store::Error>(match entry {
                Some(entry) if is_copied => Some(Described::fetch(place, entry).await?),
                entry => describe(place.clone(), entry).await?.1,
            })
        };
        let timed = |place: Place| async move {
            let began = Instant::now();
            let entry = match place.stat(Detail::Brief).await {
                // Rights to a prefix need none to what is above it.
                Err(error) if error.kind == ErrorKind::Denied && place.store.objects().is_some() => {
                    Some(Entry { kind: store::Kind::Directory, ..Entry::default() })
                }
                entry => entry?,
            };
            Ok((began.elapsed(), place, entry))
        };
        let top = place.path.is_top().then(|| place.path.clone());
        let (own, stats) =
            try_join!(own, try_join_all(place.path.ancestors().chain(top).map(|path| timed(place.at(path)))))?;
        let round_trip = stats.iter().map(|(took, ..)| *took).min().unwrap_or_default();
        let above = stats.into_iter().filter(|_| !place.path.is_top()).map(|(_, place, entry)| describe(place, entry));
        Ok(Chain { own, above: try_join_all(above).await?, round_trip })
    }

    pub fn existing(&self) -> impl Iterator<Item = (&Place, &Described)> {
        self.above.iter().filter_map(|(place, described)| Some((place, described.as_ref()?)))
    }

    pub fn missing(&self) -> impl DoubleEndedIterator<Item = Place> {
        let count = self.above.iter().take_while(|(_, described)| described.is_none()).count();
        self.above[..count].iter().map(|(place, _)| place.clone())
    }

    /// Leaves out what is no real directory, such as `.snapshot`, which has no owner.
    pub fn described(&self) -> Vec<Described> {
        self.existing().map(|(_, described)| described.clone()).filter(|it| !it.entry.owner.is_empty()).collect()
    }
}

async fn describe(place: Place, entry: Option<Entry>) -> Result<(Place, Option<Described>)> {
    let described = match entry {
        Some(entry) if entry.has_acl => Some(match place.extended(&entry).await {
            // An ACL that cannot be read matches no other, and is taken to keep out all that it could.
            Err(error) if error.kind == ErrorKind::Denied => Described { entry, extended: unknown_acl(&place) },
            extended => Described { entry, extended: extended? },
        }),
        entry => entry.map(Described::plain),
    };
    Ok((place, described))
}

fn unknown_acl(place: &Place) -> store::Extended {
    let entry = store::AclEntry {
        is_default: false,
        class: store::AclClass::User,
        name: Some(place.to_string()),
        permissions: 0,
    };
    store::Extended { acl: vec![entry], ..Default::default() }
}
