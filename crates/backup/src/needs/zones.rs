//! Whether what is in encryption zones can be read, and has somewhere safe to go.

use std::collections::BTreeMap;

use copy::{Filter, Whose};
use store::{Error, ErrorKind, Path, Place, RawView, Result};

use super::finding::some_of;
use super::gaps::{Gap, Gaps};
use super::patience::in_time;
use super::side::Side;
use super::writing::nearest;
use super::{Finding, Job, Need, each};

const AT_ONCE: usize = 16;
const MOST_FAILURES: usize = 3;

/// The keys that a job uses, by their cluster's name and their own, each with a place in that cluster.
type Keys = BTreeMap<(String, String), Place>;

/// The tops of zones in a side, by their paths in the job's tree. `seen` are those that listings have shown.
pub(super) fn find(side: &Side, seen: &[Path], filter: &Filter) -> Vec<(Path, Place)> {
    let top = side.place.store.cluster().map(|cluster| cluster.ordinary(&side.place.path));
    let listed = side.site.iter().flat_map(|site| &site.zones).filter_map(|zone| zone.below(top.as_ref()?));
    let mut all = Vec::from_iter(listed.chain(seen.iter().cloned()));
    all.sort_by(|a, b| a.as_bytes().cmp(b.as_bytes()));
    all.dedup();
    let placed = all.iter().map(|path| (side.below.join(path), side.place.join(path)));
    placed.filter(|(path, _)| !filter.leaves_out_entry(path, Whose::Source, true)).collect()
}

pub(super) async fn check(
    job: &Job,
    [in_source, in_target]: [Vec<(Path, Place)>; 2],
    is_mirror: bool,
    gaps: &mut Gaps,
) -> Vec<Finding> {
    let (source, target) = (&job.request.source, &job.request.target);
    let (is_raw, mut findings) = (raw(source).is_some(), Vec::new());
    if is_mirror && is_raw != raw(target).is_some() {
        return vec![Need::Zones.failed("only one side is under /.reserved/raw", "put both there, or neither")];
    }
    let mut around = Vec::from_iter(in_target.into_iter().map(|(_, place)| place).chain([target.clone()]));
    if is_mirror && !is_raw {
        let copies = in_source.iter().map(|(path, _)| target.join(path));
        let mut exposed = Vec::new();
        for copy in each(copies.map(async |copy| (in_time(&copy, nearest(&copy)).await, copy)), AT_ONCE).await {
            match copy {
                (Ok((place, entry)), _) if entry.is_encrypted => around.push(place),
                (Ok(_), copy) => exposed.push(copy),
                (Err(error), _) => return vec![Need::Zones.error(error)],
            }
        }
        if !exposed.is_empty() && !job.request.allow_decrypt {
            let text = format!("files from an encryption zone would be stored in the clear in {}", some_of(exposed));
            let fix = "make a zone there with hdfs crypto -createZone, name both sides under /.reserved/raw, or \
                       exclude the zone";
            findings.push(Need::Zones.failed(text, fix));
        }
    } else if !is_mirror && !in_source.is_empty() && job.settings.access.secret.is_none() {
        let zones = some_of(in_source.iter().map(|(_, place)| place));
        let text = format!("the repository is not encrypted, and these are encryption zones: {zones}");
        findings.push(Need::Zones.failed(text, "back up to a new repository with a key_file, or exclude them"));
    }
    let named = tokio::try_join!(keys_of(in_source.into_iter().map(|(_, place)| place).collect()), keys_of(around));
    let (mut keys, own) = match named {
        Ok(keys) => keys,
        Err(error) => return [findings, vec![Need::Zones.error(error)]].concat(),
    };
    gaps.extend(keys.keys().chain(own.keys()).map(|(cluster, key)| (Gap::KmsKeys, format!("{key} of {cluster}"))));
    keys.extend(own.into_iter().filter(|_| !is_raw));
    let tried = keys.iter().map(|((_, key), place)| in_time(place, try_key(key, place, raw(target))));
    let failures = each(tried, AT_ONCE).await.into_iter().filter_map(Result::err);
    findings.extend(failures.take(MOST_FAILURES).map(|error| Need::Zones.error(error)));
    let names = || some_of(keys.keys().map(|(_, key)| key));
    findings.extend(
        (findings.is_empty() && !keys.is_empty()).then(|| Need::Zones.fine(format!("the keys work: {}", names()))),
    );
    findings
}

fn raw(place: &Place) -> Option<&dyn RawView> {
    place.store.raw_view(&place.path)
}

async fn keys_of(places: Vec<Place>) -> Result<Keys> {
    let key_of = async |place: Place| {
        let Some(cluster) = place.store.cluster() else { return Ok(None) };
        let zone = in_time(&place, async { cluster.keys().zone(&nearest(&place).await?.0.path).await }).await?;
        let name = place.store.url(&Path::default()).trim_end_matches('/').to_owned();
        Ok(zone.map(|zone| ((name, zone.key_name), place.clone())))
    };
    each(places.into_iter().map(key_of), AT_ONCE).await.into_iter().filter_map(Result::transpose).collect()
}

/// A raw copy decrypts nothing, but needs the same key on its `raw_target`.
async fn try_key(key: &str, place: &Place, raw_target: Option<&dyn RawView>) -> Result<()> {
    let Some(own) = place.store.cluster().map(|cluster| cluster.keys()) else { return Ok(()) };
    // A key keeps its first version for as long as it exists.
    let (version, sample) = (format!("{key}@0"), fastrand::u128(..).to_be_bytes());
    let tried = async {
        let Some(other) = raw_target else { return own.try_key(key, &version, sample).await.map(drop) };
        if own.key_server().await? == other.key_server().await?
            || own.try_key(key, &version, sample).await? == other.try_key(key, &version, sample).await?
        {
            return Ok(());
        }
        let cause = format!("the target's KMS has another key under the name {key}; give it the source's");
        Err(Error::new(ErrorKind::Refused, cause))
    };
    tried.await.map_err(|error| error.at(place))
}
