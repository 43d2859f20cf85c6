//! A saved `hadoop fs -ls -R`.

use hadoop::fuzz::{Target, block_on};
use jiff::tz::{Disambiguation, TimeZone};
use store::{Clock, Detail, SavedListing};

pub const LISTING: Target = Target { name: "listing", seeds, read };

const ENTRIES: &str = "\
drwxr-xr-t   - ann staff          0 2020-01-02 03:04 /data/d
-rw-r-----+  3 ann domain users 100 2020-11-01 01:30 /data/d/a
";
const CHATTER: &str = "Found 2 items\n20/01/02 03:04:05 WARN a: b\njava.io.IOException\n\tat a.B\n";

fn seeds() -> Vec<Vec<u8>> {
    let denied = format!("{ENTRIES}ls: Permission denied: inode=\"/data/d\":ann\n");
    let texts = [format!("{CHATTER}{ENTRIES}"), ENTRIES.replace(" /data", " hdfs://nn:8020/data"), denied];
    let utf16 = format!("\u{feff}{ENTRIES}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    texts.map(String::into_bytes).into_iter().chain([utf16]).collect()
}

fn read(text: &[u8]) -> Option<()> {
    let clock = Clock { zone: TimeZone::fixed(jiff::tz::offset(-5)), repeated_hour: Disambiguation::Earlier };
    let mut pending = vec![SavedListing::read(text, "listing:f", None, &clock).ok()?.place];
    block_on(async {
        while let Some(directory) = pending.pop() {
            let mut listing = directory.list(Detail::Brief);
            while let Ok(Some((name, entry))) = listing.next().await {
                pending.extend(entry.is_directory().then(|| directory.child(&name)));
            }
        }
    });
    Some(())
}
