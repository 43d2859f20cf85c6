//! Whether a target can be written. A file system gets a small file for a moment, and a bucket nothing at all.

use store::{Detail, Entry, ErrorKind, Name, Objects, Place, Result, Right, Setting, Time};

use super::finding::some_of;
use super::patience::in_time;
use super::side::Side;
use super::{Finding, Need, Verdict, clock};
use crate::mirror;
use crate::retention::Retention;
use crate::stored::Settings;

/// Where a repository on a file system has objects before their rename. Prune removes what is left there.
const STAGING: &str = "staging";
pub(super) const PROBE: &str = ".howdah-check-";
const CONTENT: &[u8] = b"howdah check writes this file and removes it at once.\n";
const SOMEONE_ELSE: &str = "howdah-check";

/// What a job asks of its target.
#[derive(Clone, Copy)]
pub(super) struct Demands<'a> {
    pub settings: &'a Settings,
    /// Nothing for a target that is locked by writing and deleting, whatever is kept.
    pub retention: Option<&'a Retention>,
}

#[derive(Default)]
pub(super) struct Written {
    pub findings: Vec<Finding>,
    /// Who owns what is written, if it cannot be given away.
    pub only_owner: Option<String>,
    /// The probe showed through the source's store.
    pub is_near_the_source: bool,
}

struct Probe {
    file: Place,
    /// Its directory, if that has to be made for it.
    missing: Option<Place>,
}

pub(super) async fn check(demands: Demands<'_>, target: &Side<'_>, sources: &[Side<'_>], is_mirror: bool) -> Written {
    if let Some(objects) = target.place.store.objects() {
        return Written { findings: try_rights(demands, &target.place, objects).await, ..Written::default() };
    }
    let (top, mut written) = (&target.place, Written::default());
    let failed = |error| {
        Need::Write.error_unless_denied(error, format!("give {top} to {}, or name another target", target.user()))
    };
    let probe = match in_time(top, Probe::for_target(top, is_mirror)).await {
        Ok(probe) => probe,
        Err(error) => return Written { findings: vec![failed(error)], ..written },
    };
    let tried = probe.try_out(target, sources, is_mirror, &mut written).await;
    let removed = in_time(top, probe.remove()).await;
    let directory = probe.missing.as_ref().unwrap_or(&probe.file).parent().unwrap_or(top.clone());
    let was_refused = tried.as_ref().is_err_and(|error| error.kind == ErrorKind::Denied);
    let fine = Need::Write.fine(format!("a file was written in {directory}, read back and removed"));
    match (tried, removed) {
        (Ok(()), Ok(())) => written.findings.push(fine),
        (tried, removed) => {
            let left = |error| Need::Write.error(error).with_fix(format!("remove {} if it is there", probe.file));
            written.findings.extend(tried.err().map(failed));
            written.findings.extend(removed.err().filter(|_| !was_refused).map(left));
        }
    }
    written
}

/// The nearest thing that exists at or above a place.
pub(super) async fn nearest(place: &Place) -> Result<(Place, Entry)> {
    for place in std::iter::successors(Some(place.clone()), Place::parent) {
        if let Some(entry) = place.stat(Detail::Brief).await? {
            return Ok((place, entry));
        }
    }
    Err(place.error(ErrorKind::NotFound, "nothing above it exists; check the path"))
}

impl Probe {
    /// It goes where no backup takes it for data, or for someone's change.
    async fn for_target(top: &Place, is_mirror: bool) -> Result<Probe> {
        let ((directory, entry), id) = (nearest(top).await?, fastrand::u32(..));
        let name = Name::own(format_args!("{PROBE}{id:08x}"));
        if !entry.is_directory() {
            return Err(directory.error(ErrorKind::Invalid, "it is not a directory; name another target"));
        }
        if directory.path == top.path {
            let own = top.child(&Name::own(if is_mirror { mirror::RECORDS } else { STAGING }));
            let missing = own.stat(Detail::Brief).await?.is_none().then(|| own.clone());
            return Ok(Probe { file: own.child(&name), missing });
        }
        for above in std::iter::successors(Some(directory.clone()), Place::parent) {
            if above.child(&Name::own(mirror::RECORDS)).stat(Detail::Brief).await?.is_some() {
                // It is in another job's mirror, which passes over a file with the name of a lock.
                let name = Name::own(format_args!(".howdah-run-{id:08x}"));
                return Ok(Probe { file: directory.child(&name), missing: None });
            }
        }
        Ok(Probe { file: directory.child(&name), missing: None })
    }

    async fn try_out(&self, side: &Side<'_>, sources: &[Side<'_>], is_mirror: bool, seen: &mut Written) -> Result<()> {
        let (file, before) = (&self.file, Time::now());
        let write = async {
            if let Some(directory) = &self.missing {
                directory.make_directory(0o700).await?;
            }
            file.write(CONTENT.len() as u64, CONTENT).await?;
            let entry = file.entry(Detail::Brief).await?;
            match file.read(&entry).await? == CONTENT {
                true => Ok(entry),
                false => Err(file.error(ErrorKind::Corrupt, "other bytes were read than were written")),
            }
        };
        let entry = in_time(&side.place, write).await?;
        let clock = clock::compare(&side.place, entry.modified, [before, Time::now()]);
        seen.findings.extend(side.call_datanodes_of(std::slice::from_ref(file)).await);
        let has_clock =
            side.site.is_some_and(|it| it.has_clock()) || seen.findings.iter().any(|it| it.need == Need::Clock);
        // A local disk has a clock of its own only if it is mounted from elsewhere.
        let is_worth_saying = !has_clock && (side.site.is_some() || clock.verdict != Verdict::Fine);
        seen.findings.extend(is_worth_saying.then_some(clock));
        if let Some(source) = sources.first().filter(|it| it.place.store.snapshots().is_some()) {
            let twin = in_time(&source.place, source.place.at(file.path.clone()).stat(Detail::Brief)).await;
            seen.is_near_the_source = twin.is_ok_and(|it| it.is_some());
        }
        if is_mirror {
            match in_time(file, file.set(Setting::Owner { owner: Some(SOMEONE_ELSE.into()), group: None })).await {
                Err(error) if error.kind == ErrorKind::Denied => seen.only_owner = Some(entry.owner),
                given => given?,
            }
        }
        Ok(())
    }

    async fn remove(&self) -> Result<()> {
        self.file.remove(false).await?;
        let Some(directory) = &self.missing else { return Ok(()) };
        match directory.remove(false).await {
            // A first backup has begun meanwhile.
            Err(error) if error.kind == ErrorKind::Exists => Ok(()),
            removed => removed,
        }
    }
}

/// `owners` are some of those that the source has.
pub(super) fn judge_owners<'a>(only_owner: Option<&str>, owners: impl Iterator<Item = &'a String>) -> Finding {
    let Some(user) = only_owner else { return Need::Owners.fine("the mirror's files can be given their owners") };
    match Vec::from_iter(owners.filter(|owner| *owner != user)) {
        others if others.is_empty() => Need::Owners.fine(format!("owners cannot be set, but all seen are {user}")),
        others => Need::Owners.note(
            format!("owners cannot be set, so the files of {} will be {user}'s in the mirror", some_of(others)),
            "log in to the target as a superuser, or back up to a repository",
        ),
    }
}

async fn try_rights(demands: Demands<'_>, top: &Place, objects: &dyn Objects) -> Vec<Finding> {
    let probe = top.child(&Name::own(STAGING)).child(&Name::own(format_args!("check-{:08x}", fastrand::u32(..))));
    // A backup that can see the bucket's default lock sets that too.
    let usual_lock = in_time(top, async { top.depot()?.lock_of(copy::REPOSITORY_MARKER).await }).await;
    let locks = demands.settings.lock_for.is_some() || usual_lock.is_ok_and(|it| it.is_some_and(is_in_force));
    let (prunes, to_delete) = match demands.retention {
        Some(it) => {
            (!it.points.keeps_all(), "allow that, in S3 as s3:DeleteObject, or take `keep` out and prune elsewhere")
        }
        None => (true, "allow that, in S3 as s3:DeleteObject"),
    };
    let rights = [
        (Right::Add, true, "add", "allow that, in S3 as s3:PutObject"),
        (Right::Read, true, "read", "allow that, in S3 as s3:GetObject"),
        (Right::Lock, locks, "lock", "allow s3:PutObjectRetention, in a bucket that has Object Lock"),
        (Right::Delete, prunes, "delete", to_delete),
    ];
    let mut findings = Vec::new();
    for (right, _, verb, fix) in rights.into_iter().filter(|(_, is_needed, ..)| *is_needed) {
        let finding = match in_time(top, objects.try_right(&probe.path, right)).await {
            Ok(true) => Need::Write.fine(format!("these credentials may {verb} objects in {top}")),
            Ok(false) => Need::Write.note(format!("{top} does not tell whether these credentials may {verb}"), fix),
            Err(error) if copy::ends_the_run(&error) => Need::Write.error(store::Error { place: None, ..error }),
            Err(error) => {
                let cause = Need::Write.error(store::Error { place: None, ..error }).text;
                Need::Write.failed(format!("these credentials cannot {verb} objects in {top}: {cause}"), fix)
            }
        };
        let is_hopeless = finding.verdict == Verdict::Unreachable;
        findings.push(finding);
        if is_hopeless {
            break;
        }
    }
    findings
}

fn is_in_force(lock: store::ObjectLock) -> bool {
    i128::from(lock.until) > Time::now().in_units(Time::SECOND)
}
