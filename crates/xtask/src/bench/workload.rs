//! The trees that are copied.

use testkit::{FileSpec, Judge};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Workload {
    Small,
    /// For routes on which every peer takes minutes for the small files.
    Fewer,
    Large,
    Huge,
    Tiny,
    /// Not timed: these have the daemons compile their paths for small files and for long streams.
    WarmUpFiles,
    WarmUpBytes,
}

/// A workload at some scale.
#[derive(Clone, Copy)]
pub struct Shape {
    pub files: u32,
    pub length: u64,
}

impl Workload {
    pub fn shape(self, scale: f64) -> Shape {
        let many = |files: f64| Shape { files: (files * scale).ceil() as u32, length: 4096 };
        let long = |files, mebibytes: f64| Shape { files, length: ((mebibytes * scale).ceil() as u64) << 20 };
        match self {
            Self::Small => many(10_000.0),
            Self::Fewer => many(2000.0),
            Self::Large => long(4, 512.0),
            Self::Huge => long(1, 2048.0),
            Self::Tiny => Shape { files: 5, length: 1024 },
            Self::WarmUpFiles => many(3000.0),
            Self::WarmUpBytes => long(2, 192.0),
        }
    }
}

impl Shape {
    pub fn write(self, judge: &Judge, root: &str) {
        judge.write_tree(root, self.files, 100, FileSpec::new(self.length));
    }

    pub fn bytes(self) -> u64 {
        u64::from(self.files) * self.length
    }

    pub fn describe(self) -> String {
        let (length, unit) =
            if self.length < 1 << 20 { (self.length >> 10, "KiB") } else { (self.length >> 20, "MiB") };
        format!("{} file{} of {length} {unit}", self.files, if self.files == 1 { "" } else { "s" })
    }
}
