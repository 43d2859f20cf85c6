//! Checks that a point has each file that its snapshots name, and that its log can be read.

use copy::Bandwidth;
use store::{ErrorKind, Name, Path, Result};

use super::shelf::Shelf;
use super::{Log, Tables, manifest_in};
use crate::verify::Damage;
use crate::{Archive, Point};

pub(crate) async fn verify(archive: &dyn Archive, points: &[&Point], bandwidth: &Bandwidth) -> Result<Vec<Damage>> {
    let mut all = Vec::new();
    for point in points {
        let Some(held) = &point.tables else { continue };
        for (part, outcome) in
            [("snapshots", check_files(point, held).await), ("log", check_log(archive, point, held, bandwidth).await)]
        {
            match outcome {
                Err(error) if matches!(error.kind, ErrorKind::Corrupt | ErrorKind::NotFound) => {
                    all.push(Damage {
                        error,
                        harms: vec![(point.name.clone(), Path::default().child(&Name::own(part)))],
                    });
                }
                outcome => outcome?,
            }
        }
    }
    Ok(all)
}

async fn check_files(point: &Point, held: &Tables) -> Result<()> {
    let shelf = Shelf::Point(point.tree.clone());
    for table in held.tables.keys() {
        for (id, size) in manifest_in(&point.tree, table).await?.files() {
            shelf.open(&id, shelf.size(&id, size).await?).await?;
        }
    }
    Ok(())
}

async fn check_log(archive: &dyn Archive, point: &Point, held: &Tables, bandwidth: &Bandwidth) -> Result<()> {
    let log = Log::of(archive, point, held).await?;
    for number in 1..=log.length() {
        log.read(number, bandwidth).await?.entries()?;
    }
    log.damage.map_or(Ok(()), Err)
}
