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
    Flat,
    Deep,
    Mixed,
    LongNames,
    /// Not timed: these have the daemons compile their paths for small files and for long streams.
    WarmUpFiles,
    WarmUpBytes,
}

/// A workload at some scale.
#[derive(Clone, Copy)]
pub struct Shape {
    pub files: u32,
    pub length: u64,
    layout: Layout,
}

#[derive(Clone, Copy)]
enum Layout {
    /// In directories of this many.
    Even(u32),
    /// Two at each level of chains of directories.
    Deep,
    /// Each doubling of the length, from half of `length` on, has two thirds as many files.
    Mixed,
    /// Files and directories have names of 250 bytes, near HDFS's limit, in several scripts.
    LongNames,
}

const LEVELS: u32 = 60;

impl Workload {
    pub fn shape(self, scale: f64) -> Shape {
        let many = |files: f64| Shape::even((files * scale).ceil() as u32, 4096);
        let long = |files, mebibytes: f64| Shape::even(files, ((mebibytes * scale).ceil() as u64) << 20);
        match self {
            Self::Small => many(10_000.0),
            Self::Fewer => many(2000.0),
            Self::Large => long(4, 512.0),
            Self::Huge => long(1, 2048.0),
            Self::Tiny => Shape::even(5, 1024),
            Self::Flat => Shape { length: 0, layout: Layout::Even(u32::MAX >> 1), ..many(500_000.0) },
            Self::Deep => Shape { layout: Layout::Deep, ..many(3000.0) },
            Self::Mixed => Shape { layout: Layout::Mixed, ..many(3000.0) },
            Self::LongNames => Shape { layout: Layout::LongNames, ..many(3000.0) },
            Self::WarmUpFiles => many(3000.0),
            Self::WarmUpBytes => long(2, 192.0),
        }
    }
}

impl Shape {
    pub fn even(files: u32, length: u64) -> Shape {
        Shape { files, length, layout: Layout::Even(100) }
    }

    pub fn write(self, judge: &Judge, root: &str) {
        if let Layout::Even(each) = self.layout {
            return judge.write_tree(root, self.files, each, FileSpec::new(self.length));
        }
        judge.write_all(
            (0..self.files).map(|n| (format!("{root}/{}", self.path_of(n)), FileSpec::new(self.length_of(n)))),
        );
    }

    fn path_of(self, n: u32) -> String {
        let long = |n: u32| format!("{}{n:010}", "数据 dönem Ёж🐘".repeat(10));
        match self.layout {
            Layout::Deep => format!("{}/{}f{n}", n / 2 / LEVELS, "d/".repeat((n / 2 % LEVELS) as usize)),
            Layout::LongNames => format!("{}/{}/{}", long(n / 1000), long(n / 50), long(n)),
            _ => format!("{}/f{n}", n % 61),
        }
    }

    fn length_of(self, n: u32) -> u64 {
        let doublings = (f64::from(self.files) / f64::from(n + 1)).log(1.5).min(16.0);
        if matches!(self.layout, Layout::Mixed) {
            (self.length as f64 * doublings.exp2() / 2.0) as u64
        } else {
            self.length
        }
    }

    pub fn bytes(self) -> u64 {
        (0..self.files).map(|n| self.length_of(n)).sum()
    }

    pub fn describe(self) -> String {
        let (length, unit) =
            if self.length < 1 << 20 { (self.length >> 10, "KiB") } else { (self.length >> 20, "MiB") };
        let files = format!("{} file{}", self.files, if self.files == 1 { "" } else { "s" });
        match self.layout {
            Layout::Even(each) if each > 100 => format!("{files} of {length} {unit} in one directory"),
            Layout::Even(_) => format!("{files} of {length} {unit}"),
            Layout::Deep => format!("{files} of {length} {unit}, {LEVELS} levels deep"),
            Layout::Mixed => format!("{files} of 2 KiB to 128 MiB, {} MiB in all", self.bytes() >> 20),
            Layout::LongNames => format!("{files} of {length} {unit}, with long Unicode names"),
        }
    }
}
