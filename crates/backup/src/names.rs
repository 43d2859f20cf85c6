//! The names of howdah's snapshots, such as `howdah-000042-20270103T140000Z-1a2b3c4d`.

use std::fmt;

use jiff::Timestamp;
use store::Name;

const TIME: &str = "%Y%m%dT%H%M%SZ";
const SUFFIXES: [(Role, &str); 6] = [
    (Role::Pending, "-pending"),
    (Role::Saved, "-saved"),
    (Role::Checkpoint, "-checkpoint"),
    (Role::Followed, "-followed"),
    (Role::Following, "-following"),
    (Role::Point, ""),
];

/// In the order in which one run makes them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Role {
    /// Not yet checked. It counts for nothing.
    Pending,
    /// What others had written to the mirror.
    Saved,
    /// What a run that was cut off had written.
    Checkpoint,
    /// A restore point, or on the source the snapshot that it is a copy of.
    Point,
    /// What was followed after the snapshot of this number, up to a backup.
    Followed,
    /// The same so far, or on the source where the next diff starts. A later one takes its place.
    Following,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Snapshot {
    pub number: u64,
    pub role: Role,
    pub time: Timestamp,
    /// Tells apart the snapshots that one directory has for several mirrors.
    pub mirror: u32,
}

impl Snapshot {
    pub fn new(number: u64, mirror: u32) -> Snapshot {
        let time = Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default();
        Snapshot { number, role: Role::Point, time, mirror }
    }

    /// Nothing for a name that howdah would not have written just so.
    pub fn parse(name: &str) -> Option<Snapshot> {
        let (role, rest) = SUFFIXES.iter().find_map(|(role, suffix)| Some((*role, name.strip_suffix(suffix)?)))?;
        let ["howdah", number, time, mirror] = rest.split('-').collect::<Vec<_>>()[..] else { return None };
        let (number, mirror) = (number.parse::<u32>().ok()?.into(), u32::from_str_radix(mirror, 16).ok()?);
        Some(Snapshot { number, role, time: time.parse().ok()?, mirror }).filter(|it| it.to_string() == name)
    }

    /// The ones that are howdah's, oldest first.
    pub fn among(names: Vec<Name>) -> Vec<Snapshot> {
        let mut own: Vec<_> = names.iter().filter_map(|name| Snapshot::parse(&name.to_string())).collect();
        own.sort();
        own
    }

    pub fn with(self, role: Role) -> Snapshot {
        Snapshot { role, ..self }
    }

    /// It sorts after this one, and has another name, whatever the clock does.
    pub fn next_following(self) -> Snapshot {
        let now = Snapshot::new(self.number, self.mirror).with(Role::Following);
        let later = self.time.checked_add(jiff::SignedDuration::from_secs(1)).unwrap_or(self.time);
        Snapshot { time: now.time.max(later), ..now }
    }

    pub fn name(self) -> Name {
        Name::own(self)
    }
}

impl fmt::Display for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let suffix = SUFFIXES.iter().find(|(role, _)| *role == self.role).map_or("", |(_, suffix)| suffix);
        write!(f, "howdah-{:06}-{}-{:08x}{suffix}", self.number, self.time.strftime(TIME), self.mirror)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_name_that_howdah_wrote_is_taken_for_its_own() {
        for (role, _) in SUFFIXES {
            let snapshot = Snapshot::new(42, 7).with(role);
            assert_eq!(Snapshot::parse(&snapshot.to_string()), Some(snapshot));
        }
        let whole = "howdah-000042-20270103T140000Z-1a2b3c4d";
        for name in ["s1", "howdah-1", &whole.replace("000042", "42"), &format!("{whole}-keep"), &format!("my-{whole}")]
        {
            assert_eq!(Snapshot::parse(name), None, "{name}");
        }
    }
}
