//! Checks points as a NameNode would: each image's MD5, each record's CRC, and that no transaction is missing.

use std::collections::HashMap;

use copy::Bandwidth;
use futures_util::TryStreamExt;
use metadata::image::Scan;
use store::{Error, ErrorKind, Path, Place, Result};

use super::files::{bytes_of, edits_in, file_of, files_of, paced};
use super::{Batches, Held, tail, translate};
use crate::verify::Damage;
use crate::{Archive, Point};

/// Points share most of their files, and each is read once.
pub(crate) async fn verify(archive: &dyn Archive, points: &[&Point], bandwidth: &Bandwidth) -> Result<Vec<Damage>> {
    let (mut outcomes, mut all) = (HashMap::new(), Vec::<Damage>::new());
    for (point, held) in points.iter().filter_map(|point| Some((point, point.held.as_deref()?))) {
        let key = |name| (point.family().to_owned(), held.timeline, name);
        let (mut next, mut checks) = (held.first, Vec::new());
        for txids in files_of(&point.tree).await?.into_iter().map(Some).chain([None]) {
            let name = txids.as_ref().map_or(held.image_name(), file_of);
            let outcome = match (outcomes.get(&key(name.clone())).cloned(), &txids) {
                (Some(known), _) => known,
                (None, Some(txids)) => drain(edits_in(&point.tree, txids, txids.clone()), bandwidth).await,
                (None, None) => check_image(point.tree.child(&name), held, bandwidth).await,
            };
            checks.push((Path::default().child(&name), outcome.clone()));
            outcomes.insert(key(name), outcome);
            next = txids.filter(|txids| *txids.start() == next).map_or(next, |txids| txids.end() + 1);
        }
        if next <= held.last() || held.first > held.checkpoint + 1 {
            let gap = format!(
                "there is a gap in its edits, from transaction {} on",
                if next <= held.last() { next } else { held.checkpoint + 1 }
            );
            checks.push((Path::default(), Err(point.tree.error(ErrorKind::Corrupt, gap))));
        }
        if let Some(tail) = archive.tail(point).await? {
            checks.push((
                Path::default().child(&store::Name::own("the edits since")),
                drain(tail::edits(&tail, held.last()), bandwidth).await,
            ));
        }
        for (path, error) in checks.into_iter().filter_map(|(path, outcome)| Some((path, outcome.err()?))) {
            note(&mut all, error, (point.name.clone(), path))?;
        }
    }
    Ok(all)
}

fn note(all: &mut Vec<Damage>, error: Error, harm: (String, Path)) -> Result<()> {
    match all.iter_mut().find(|known| known.error.place == error.place) {
        _ if !matches!(error.kind, ErrorKind::Corrupt | ErrorKind::NotFound) => return Err(error),
        Some(known) => known.harms.push(harm),
        None => all.push(Damage { error, harms: vec![harm] }),
    }
    Ok(())
}

async fn drain(batches: Batches, bandwidth: &Bandwidth) -> Result<()> {
    paced(batches, bandwidth).try_for_each(async |_| Ok(())).await
}

async fn check_image(file: Place, held: &Held, bandwidth: &Bandwidth) -> Result<()> {
    let (mut pieces, mut scan) = (bandwidth.pace(bytes_of(file.clone())), Scan::default());
    while let Some(piece) = pieces.try_next().await? {
        scan.feed(piece.data().clone());
    }
    scan.finish(Some(&held.image.md5)).map(drop).map_err(|error| translate(error).at(file))
}
